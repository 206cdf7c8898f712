/*
 * Usage: confine RULE [COMMAND...]
 *
 * Runs the command under a seccomp filter or, without one, writes the filter to standard output.
 * RULE is kill:CALL, trap:CALL, errno:CALL or log:CALL, which allow all else, or "container": a
 * list of allowed calls that Docker's default would allow too, with EPERM for the rest.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char container_calls[] =
    "access arch_prctl brk capget capset chdir clock_getres clock_gettime clock_nanosleep clone "
    "close "
    "epoll_create1 epoll_ctl epoll_wait "
    "close_range dup dup2 dup3 eventfd2 execve exit exit_group faccessat faccessat2 fchmod fcntl "
    "fdatasync flock fork fstat fstatfs fsync ftruncate futex getcwd getdents getdents64 getegid "
    "geteuid "
    "getgid getpid getppid getrandom getresgid getresuid getrlimit getrusage gettid gettimeofday "
    "getuid ioctl kill lseek lstat madvise memfd_create mkdir mmap mprotect mremap munmap "
    "nanosleep newfstatat open openat openat2 pidfd_open pipe pipe2 poll ppoll prctl pread64 "
    "prlimit64 ptrace pwrite64 read readlink readlinkat rename restart_syscall rseq rt_sigaction "
    "rt_sigprocmask rt_sigreturn rt_sigtimedwait sched_getaffinity sched_yield set_robust_list "
    "set_tid_address setgroups setresgid setresuid setsid sigaltstack stat statx sysinfo tgkill "
    "timer_create timer_delete "
    "linkat renameat renameat2 unlinkat seccomp setgid setuid "
    "timer_settime umask uname unlink vfork wait4 waitid write writev";

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "confine: cannot %s\n", what);
        exit(125);
    }
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *call)
{
    require(seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0) == 0, call);
}

static scmp_filter_ctx container_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    for (char *call = strtok(container_calls, " "); call; call = strtok(NULL, " "))
        add_rule(filter, SCMP_ACT_ALLOW, call);
    /* So that the C library falls back on clone. */
    add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3");
    return filter;
}

static scmp_filter_ctx one_call_filter(const char *rule)
{
    const char *colon = strchr(rule, ':');
    require(colon != NULL, "read the rule");
    uint32_t action = strncmp(rule, "kill:", 5) == 0   ? SCMP_ACT_KILL_PROCESS
                      : strncmp(rule, "trap:", 5) == 0 ? SCMP_ACT_TRAP
                      : strncmp(rule, "log:", 4) == 0  ? SCMP_ACT_LOG
                                                       : SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    add_rule(filter, action, colon + 1);
    return filter;
}

int main(int count, char **arguments)
{
    require(count > 1, "run without a rule");
    const char *rule = arguments[1];
    scmp_filter_ctx filter =
        strcmp(rule, "container") == 0 ? container_filter() : one_call_filter(rule);
    if (count == 2)
        return seccomp_export_bpf(filter, STDOUT_FILENO) != 0;
    require(seccomp_load(filter) == 0, "load the filter");
    execvp(arguments[2], arguments + 2);
    require(0, "run the command");
}
