/* Every file is first written under a hidden name beside its place. Only when all are complete are they
   renamed, so a reader never sees half a file, and a failure keeps the old ones. The drafts of a compiler
   that was killed stay until a later one finds them stale. */
#include "tools/compiler/outputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DRAFT_PREFIX ".kiln-draft-"

enum { STALE_SECONDS = 60 * 60 };

typedef struct {
    kiln_arena *arena;
    mode_t file_mode;
    manifest_words new_folders, drafts;
    const char *folder; /* of the last draft */
} publication;

static bool make_folders(publication *p, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = must_format(p->arena, "%.*s", (int)(slash - path), path);
        if (mkdir(folder, 0777) == 0)
            PUSH(p->arena, p->new_folders, folder);
        else if (errno != EEXIST)
            return false;
    }
    return true;
}

/* Finds out now what would make the renaming fail. */
static bool can_replace(const char *path)
{
    struct stat old;
    if (stat(path, &old))
        return errno == ENOENT;
    errno = S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
    return S_ISREG(old.st_mode);
}

static void remove_stale_drafts(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct stat facts;
    int place = dirfd(listing);
    for (const struct dirent *entry; place >= 0 && (entry = readdir(listing));)
        if (!fnmatch(DRAFT_PREFIX "??????", entry->d_name, 0) &&
            !fstatat(place, entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) &&
            facts.st_mtime < time(NULL) - STALE_SECONDS)
            unlinkat(place, entry->d_name, 0);
    closedir(listing);
}

static bool write_draft(publication *p, output_file file)
{
    const char *slash = strrchr(file.path, '/');
    const char *folder =
        slash ? must_format(p->arena, "%.*s", (int)(slash + 1 - file.path), file.path) : "./";
    if (!p->folder || strcmp(p->folder, folder) != 0)
        remove_stale_drafts(p->folder = folder);
    char *draft = must_format(p->arena, "%s" DRAFT_PREFIX "XXXXXX", folder);
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return false;
    PUSH(p->arena, p->drafts, draft);
    FILE *out = fchmod(descriptor, p->file_mode) ? NULL : fdopen(descriptor, "wb");
    if (!out) {
        close(descriptor);
        return false;
    }
    bool written = fwrite(file.contents.data, 1, file.contents.bytes, out) == file.contents.bytes;
    return fclose(out) == 0 && written;
}

/* Returns the path that could not be written, with errno set, or NULL. */
static const char *publish(publication *p, output_files files)
{
    for (uint32_t i = 0; i < files.count; i++)
        if (!make_folders(p, files.at[i].path) || !can_replace(files.at[i].path) ||
            !write_draft(p, files.at[i]))
            return files.at[i].path;
    for (uint32_t i = 0; i < p->drafts.count; i++)
        if (rename(p->drafts.at[i], files.at[i].path))
            return files.at[i].path;
    return NULL;
}

const char *publish_outputs(output_files files, kiln_arena *arena)
{
    /* An interrupt waits until no draft is left. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    mode_t mask = umask(0);
    umask(mask);

    publication p = { .arena = arena, .file_mode = 0666 & ~mask };
    const char *path = publish(&p, files), *failure = NULL;
    if (path) {
        failure = must_format(arena, "cannot write %s: %s", path, strerror(errno));
        while (p.drafts.count)
            unlink(p.drafts.at[--p.drafts.count]);
        while (p.new_folders.count)
            rmdir(p.new_folders.at[--p.new_folders.count]);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return failure;
}
