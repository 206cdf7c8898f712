#include "debuginfo/confine.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534 /* the kernel's overflowuid and overflowgid, which own no files */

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

bool confine_system_calls(int result_fd)
{
    const struct {
        int call;
        unsigned condition_count;
        struct scmp_arg_cmp conditions[2];
    } allowed[] = {
        {.call = SYS_read},
        {.call = SYS_pread64},
        {.call = SYS_lseek},
        {SYS_write, 1, {{0, SCMP_CMP_EQ, (scmp_datum_t)result_fd, 0}}},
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
    bool built = filter != NULL;
    for (size_t i = 0; built && i < G_N_ELEMENTS(allowed); i++)
        built = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed[i].call,
                                       allowed[i].condition_count, allowed[i].conditions) == 0;
    /* libseccomp sets no_new_privs, and kills for a call of another architecture. */
    bool loaded = built && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded;
}
