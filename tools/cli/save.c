/* Saves outputs all or nothing. They are written in full into a scratch folder inside the destination, and
   then renamed into place. A file that one replaces is kept in the scratch folder until the last rename has
   worked, and is put back if one fails. */
#include "tools/cli/cli.h"
#include "tools/cli/outputs.h"
#include "tools/cli/scratch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *path, *fresh, *kept;
    bool replaces, placed;
} staged_file;

static int cannot_write(const staged_file *file)
{
    return cli_fail("cannot write %s: %s", file->path, strerror(errno));
}

static int write_fresh(const staged_file *file, const npy_array *array)
{
    FILE *to = fopen(file->fresh, "wbe");
    if (!to)
        return cannot_write(file);
    int status = npy_write(to, array) && fflush(to) == 0 && fsync(fileno(to)) == 0 ? 0 : cannot_write(file);
    return fclose(to) != 0 && !status ? cannot_write(file) : status;
}

static int place(staged_file *file)
{
    struct stat former;
    if (lstat(file->path, &former) == 0) {
        if (S_ISDIR(former.st_mode))
            return cli_fail("cannot write %s: it is a folder", file->path);
        /* With a link the name never goes missing, but not every file system has links. */
        if (link(file->path, file->kept) != 0 && rename(file->path, file->kept) != 0)
            return cannot_write(file);
        file->replaces = true;
        if (S_ISREG(former.st_mode))
            chmod(file->fresh, former.st_mode & ACCESSPERMS);
    }
    file->placed = rename(file->fresh, file->path) == 0;
    return file->placed ? 0 : cannot_write(file);
}

/* Returns false if an earlier file now exists only in the scratch folder. */
static bool take_back(const staged_file *file)
{
    if (file->replaces && rename(file->kept, file->path) != 0) {
        cli_say("cannot put the earlier %s back: %s; it is now %s", file->path, strerror(errno), file->kept);
        return false;
    }
    if (file->placed && !file->replaces)
        unlink(file->path);
    return true;
}

static int save_into(const char *folder, const cli_output *outputs, size_t count)
{
    const char *scratch = scratch_create(folder);
    if (!scratch)
        return cli_fail("cannot write in %s: %s", folder, strerror(errno));
    staged_file *files = cli_alloc(count, sizeof *files);
    int status = 0;
    for (size_t i = 0; !status && i < count; i++) {
        files[i] = (staged_file){ .path = cli_format("%s/%s.npy", folder, outputs[i].name),
                                  .fresh = cli_format("%s/%s.new", scratch, outputs[i].name),
                                  .kept = cli_format("%s/%s.old", scratch, outputs[i].name) };
        status = write_fresh(&files[i], &outputs[i].array);
        if (scratch_interrupted())
            status = CLI_FAILED;
    }
    for (size_t i = 0; !status && i < count; i++)
        status = place(&files[i]);
    bool restored = true;
    for (size_t i = 0; status && i < count; i++)
        restored &= take_back(&files[i]);
    if (restored)
        scratch_remove(scratch);
    return status;
}

/* Makes the folders of the path from `done` characters on, saves, and removes those it made if that fails. */
static int make_folders_and_save(const char *folder, size_t done, const cli_output *outputs, size_t count)
{
    done += strspn(folder + done, "/");
    if (!folder[done])
        return save_into(folder, outputs, count);
    done += strcspn(folder + done, "/");
    const char *path = cli_format("%.*s", (int)done, folder);
    bool made = mkdir(path, ACCESSPERMS) == 0;
    if (!made && errno != EEXIST)
        return cli_fail("cannot make the folder %s: %s", path, strerror(errno));
    int status = make_folders_and_save(folder, done, outputs, count);
    if (status && made)
        rmdir(path);
    return status;
}

int outputs_save(const char *folder, const cli_output *outputs, size_t count)
{
    return make_folders_and_save(folder, 0, outputs, count);
}
