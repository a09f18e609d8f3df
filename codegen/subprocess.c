/* A child's inputs and outputs are anonymous memory files, which it inherits and opens as /dev/fd/N. So no
   temporary path can leak into a binary, and nothing is left behind, however the compiler ends. */
#include "codegen/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_INPUT = STDERR_FILENO + 1 };

void subprocess_add_list(subprocess *process, const char *const *words)
{
    for (; *words; words++)
        PUSH(process->arena, process->words, *words);
}

const char *subprocess_input(subprocess *process, blob input)
{
    PUSH(process->arena, process->inputs, input);
    return must_format(process->arena, "/dev/fd/%u", FIRST_INPUT + process->inputs.count - 1);
}

/* Returns a descriptor of at least `lowest`, or -1 with errno set. */
static int memory_file(blob contents, int lowest)
{
    int created = memfd_create("kiln", MFD_CLOEXEC);
    if (created < 0)
        return -1;
    size_t done = 0;
    while (done < contents.bytes) {
        ssize_t wrote =
            pwrite(created, (const char *)contents.data + done, contents.bytes - done, (off_t)done);
        if (wrote <= 0)
            break;
        done += (size_t)wrote;
    }
    int moved = done == contents.bytes ? fcntl(created, F_DUPFD_CLOEXEC, lowest) : -1;
    close(created);
    return moved;
}

/* The bytes are followed by a zero. */
static bool read_back(int file, kiln_arena *arena, blob *contents)
{
    off_t size = lseek(file, 0, SEEK_END);
    if (size < 0)
        return false;
    char *data = NEW(arena, char, size + 1);
    *contents = (blob){ data, (size_t)size };
    return pread(file, data, (size_t)size, 0) == size;
}

/* files[i] becomes the child's descriptor i. Returns 0 or an error number. */
static int spawn_and_wait(const subprocess *process, const int *files, int count, int *status)
{
    char **argv = NEW(process->arena, char *, process->words.count + 1);
    memcpy(argv, process->words.at, process->words.count * sizeof *argv);

    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    for (int i = 0; i < count && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, files[i], i);
    pid_t child;
    if (!error)
        error = posix_spawn(&child, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!error && waitpid(child, status, 0) < 0)
        error = errno == EINTR ? 0 : errno;
    return error;
}

static const char *run_on(const subprocess *process, const int *files, int count, blob *output)
{
    kiln_arena *arena = process->arena;
    const char *program = process->words.at[0];
    int status = 0;
    int error = spawn_and_wait(process, files, count, &status);
    if (error)
        return must_format(arena, "cannot run %s: %s%s", program, strerror(error),
                           error == ENOENT ? "; compiling needs clang, lld and llvm, in version 22" : "");
    blob said;
    if (!read_back(files[STDOUT_FILENO], arena, output) || !read_back(files[STDERR_FILENO], arena, &said))
        return must_format(arena, "cannot read the output of %s", program);
    if (status == 0)
        return NULL;
    const char *how =
        WIFSIGNALED(status) ? must_format(arena, "died of signal %d", WTERMSIG(status)) : "failed";
    const char *text = said.data;
    int length = (int)said.bytes - (said.bytes && text[said.bytes - 1] == '\n');
    return must_format(arena, "%s %s%s%.*s", program, how, length ? ":\n" : "", length, text);
}

const char *subprocess_run(const subprocess *process, blob *output)
{
    int count = FIRST_INPUT + (int)process->inputs.count, opened = 0;
    int *files = NEW(process->arena, int, count);
    for (; opened < count; opened++) {
        /* Above the child's numbers, so that moving one into place never overwrites another. */
        files[opened] =
            memory_file(opened < FIRST_INPUT ? (blob){ 0 } : process->inputs.at[opened - FIRST_INPUT], count);
        if (files[opened] < 0)
            break;
    }
    const char *failure = opened == count ? run_on(process, files, count, output)
                                          : must_format(process->arena, "cannot pass files to %s: %s",
                                                        process->words.at[0], strerror(errno));
    while (opened > 0)
        close(files[--opened]);
    return failure;
}
