#include "process/startup/privileged.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/log.h"
#include "process/memory.h"

/* The second number of a status file's "Uid" or "Gid". */
static uint64_t effective_id(const char *status, const char *name)
{
    char *rest;
    g_ascii_strtoull(status_field(status, name), &rest, 10);
    return g_ascii_strtoull(rest, NULL, 10);
}

static bool lacks_privileges(pid_t pid, const char *program, const struct stat *file)
{
    bool has_capabilities = getxattr(program, "security.capability", NULL, 0) > 0;
    if (!has_capabilities && !(file->st_mode & (S_ISUID | S_ISGID)))
        return false;
    g_autofree char *status = process_file(pid, "status");
    return (file->st_mode & S_ISUID && effective_id(status, "Uid") != file->st_uid) ||
           (file->st_mode & S_ISGID && effective_id(status, "Gid") != file->st_gid) ||
           (has_capabilities && !status_capabilities(status, "CapPrm"));
}

/* Not so for a script, whose arguments the kernel has changed for its interpreter. */
static bool names_file(const struct process *process, uint64_t path, const struct stat *file)
{
    char name[PATH_MAX] = {0};
    for (size_t at = 0; at + 1 < sizeof(name) && (!at || name[at - 1]); at++) {
        if (!process_peek(process, path + at, &name[at], 1))
            return false;
    }
    g_autofree char *within = g_strconcat(name[0] == '/' ? "root" : "cwd/", name, NULL);
    struct stat named;
    return fstatat(process->proc_fd, within, &named, 0) == 0 && named.st_dev == file->st_dev &&
           named.st_ino == file->st_ino;
}

struct privileged_exec privileged_exec_find(pid_t pid)
{
    g_autofree char *program = process_path(pid, "exe");
    struct stat file;
    struct registers registers;
    SCOPED(process) process = NULL;
    if (stat(program, &file) != 0 || !lacks_privileges(pid, program, &file) ||
        !log_if_error(process_open(pid, &process), "opening a privileged program") ||
        !names_file(process, process_auxv(process, AT_EXECFN), &file) ||
        !registers_get(pid, &registers))
        return (struct privileged_exec){0};
    /* A new stack has the number of arguments, those, a null pointer, and the environment. */
    uint64_t arguments = registers_sp(&registers) + sizeof(uint64_t);
    uint64_t count = process_word(process, registers_sp(&registers));
    log_debug("process %d started a privileged program, and will do so again untraced", pid);
    return (struct privileged_exec){process_auxv(process, AT_EXECFN), arguments,
                                    arguments + (count + 1) * sizeof(uint64_t)};
}

bool privileged_exec_repeat(const struct privileged_exec *exec, pid_t pid,
                            struct registers *registers)
{
    struct remote_call call = REMOTE_CALL(execve, exec->path, exec->arguments, exec->environment);
    return exec->path && registers_replace_call(registers, &call) && registers_set(pid, registers);
}
