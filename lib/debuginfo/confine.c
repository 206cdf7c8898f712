#include "debuginfo/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define NOBODY 65534 /* the kernel's overflowuid and overflowgid, which own no files */

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, value);
        setrlimit(resource, &limit);
    }
}

static uint64_t address_space_in_use(void)
{
    g_autofree char *pages = NULL;
    if (!succeeded(file_read(AT_FDCWD, "/proc/self/statm", &pages, NULL)))
        return 0;
    return strtoull(pages, NULL, 10) * (uint64_t)getpagesize();
}

void confine_memory(uint64_t more_bytes)
{
    if (CONFINE_LIMITS_MEMORY)
        lower_limit(RLIMIT_AS, address_space_in_use() + more_bytes);
}

void confine_descriptors(const int *files, size_t count, int result_fd)
{
    int highest = result_fd;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, files[i]);
    for (int fd = 0; fd < highest; fd++) {
        bool kept = fd == result_fd;
        for (size_t i = 0; i < count; i++)
            kept |= fd == files[i];
        if (!kept)
            close(fd);
    }
    closefrom(highest + 1);
}

/* EPERM: root lacks CAP_SETUID or CAP_SETGID. EINVAL: the user namespace does not map the id. */
static bool changed_if_possible(int result)
{
    return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool leave_root(void)
{
    /*
     * A new effective id makes the process dumpable again if fs.suid_dumpable says so. The saved id
     * stays root's until that is undone, so there is no moment at which `nobody` may trace it.
     */
    return changed_if_possible(setgroups(0, NULL)) &&
           changed_if_possible(setresgid(NOBODY, NOBODY, NOBODY)) &&
           changed_if_possible(setresuid(NOBODY, NOBODY, (uid_t)-1)) &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && changed_if_possible(setresuid(NOBODY, NOBODY, NOBODY));
}

bool confine_privileges(void)
{
    if ((getuid() == 0 || geteuid() == 0) && !leave_root())
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return prctl(PR_SET_DUMPABLE, 0) == 0 && syscall(SYS_capset, &header, none) == 0;
}

struct allowed_call {
    int call;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[2];
};

static bool allow(scmp_filter_ctx filter, const struct allowed_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, calls[i].call, calls[i].condition_count,
                                   calls[i].conditions) != 0)
            return false;
    }
    return true;
}

static bool load_filter(const struct allowed_call *more, size_t more_count)
{
    const struct allowed_call allowed[] = {
        {.call = SYS_read},
        {.call = SYS_pread64},
        {.call = SYS_lseek},
        {.call = SYS_exit_group},
        /* For malloc. A shared mapping could change a file that is open for writing. */
        {.call = SYS_brk},
        {SYS_mmap,
         2,
         {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}, {3, SCMP_CMP_MASKED_EQ, MAP_SHARED, 0}}},
        {SYS_mprotect, 1, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
        {SYS_madvise, 1, {{2, SCMP_CMP_EQ, MADV_DONTNEED, 0}}},
        {.call = SYS_mremap},
        {.call = SYS_munmap},
        /* pthread_once(), qsort() and ASan do not expect these to fail. */
        {SYS_futex, 1, {{1, SCMP_CMP_EQ, FUTEX_WAKE_PRIVATE, 0}}},
        {.call = SYS_sysinfo},
        {.call = SYS_sigaltstack},
        {.call = SYS_clock_gettime},
        /* For abort(). */
        {.call = SYS_getpid},
        {.call = SYS_gettid},
        {.call = SYS_rt_sigprocmask},
        {SYS_tgkill, 1, {{0, SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0}}},
    };
    /* An error and not death: each libc makes a few more calls that it can do without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool built =
        filter && allow(filter, allowed, G_N_ELEMENTS(allowed)) && allow(filter, more, more_count);
    /* libseccomp sets no_new_privs, and kills for a call of another architecture. */
    bool loaded = built && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded;
}

bool confine_system_calls(int result_fd)
{
    struct allowed_call writing = {SYS_write, 1, {{0, SCMP_CMP_EQ, (scmp_datum_t)result_fd, 0}}};
    return load_filter(&writing, 1);
}

bool confine_to_serving(void)
{
    static const struct allowed_call serving[] = {
        {.call = SYS_accept4},
        {.call = SYS_epoll_ctl},
        {.call = SYS_epoll_wait},
        {.call = SYS_epoll_pwait},
        {.call = SCMP_SYS(epoll_pwait2)},
        {.call = SYS_gettimeofday},
        {.call = SYS_readv},
        {.call = SYS_recvmsg},
        {SYS_ioctl, 1, {{1, SCMP_CMP_EQ, FIONREAD, 0}}},
        {.call = SYS_writev},
        /* With an address, TCP Fast Open would make it connect. */
        {SYS_sendto, 1, {{4, SCMP_CMP_EQ, 0, 0}}},
        {.call = SYS_shutdown},
        {.call = SYS_close},
    };
    return load_filter(serving, G_N_ELEMENTS(serving));
}
