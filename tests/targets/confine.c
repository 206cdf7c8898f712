/*
 * Usage: confine RULE [COMMAND...]
 *
 * Runs the command under a seccomp filter or, without one, writes the filter to standard output.
 * RULE is kill:CALL, trap:CALL, errno:CALL or log:CALL, which allow all else, or "container": a
 * list of allowed calls that Docker's default would allow too, with EPERM for the rest.
 * "write-execute" is systemd's filter for MemoryDenyWriteExecute=, and "anonymous-code" refuses
 * what SELinux does without execmem. "no-writable-code" kills a process that asks for such memory.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

static scmp_filter_ctx writable_code_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    scmp_datum_t both = PROT_WRITE | PROT_EXEC;
    require(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(mprotect), 1,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, both, both)) == 0,
            "mprotect");
    return filter;
}

static scmp_filter_ctx one_call_filter(const char *rule)
{
    if (strcmp(rule, "no-writable-code") == 0)
        return writable_code_filter();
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

static struct scmp_arg_cmp has_bits(unsigned argument, uint64_t bits)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, bits, bits};
}

static scmp_filter_ctx memory_filter(int protection, int flags)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mmap), 2,
                             has_bits(2, (uint64_t)protection),
                             has_bits(3, (uint64_t)flags)) == 0 &&
                seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
                                 has_bits(2, PROT_EXEC)) == 0,
            "add the rules");
    return filter;
}

static scmp_filter_ctx filter_for(const char *rule)
{
    if (strcmp(rule, "write-execute") == 0)
        return memory_filter(PROT_WRITE | PROT_EXEC, 0);
    if (strcmp(rule, "anonymous-code") == 0)
        return memory_filter(PROT_EXEC, MAP_ANONYMOUS);
    return strcmp(rule, "container") == 0 ? container_filter() : one_call_filter(rule);
}

int main(int count, char **arguments)
{
    require(count > 1, "run without a rule");
    scmp_filter_ctx filter = filter_for(arguments[1]);
    if (count == 2)
        return seccomp_export_bpf(filter, STDOUT_FILENO) != 0;
    require(seccomp_load(filter) == 0, "load the filter");
    execvp(arguments[2], arguments + 2);
    require(0, "run the command");
}
