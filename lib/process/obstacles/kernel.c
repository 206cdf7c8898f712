#include "process/obstacles/kernel.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mman.h>

#include "port.h"

#define SYSLOG_ACTION_READ_ALL 3 /* linux/syslog.h */

/* gVisor gives itself away only in its made-up kernel log. */
static bool is_gvisor(void)
{
    char log[1024] = {0};
    return klogctl(SYSLOG_ACTION_READ_ALL, log, sizeof(log) - 1) > 0 &&
           strstr(log, "Starting gVisor");
}

struct error *kernel_check(void)
{
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return error_from_errno("cannot map a page");
    bool can_wipe = madvise(page, PAGE_BYTES, MADV_WIPEONFORK) == 0 || errno != EINVAL;
    munmap(page, PAGE_BYTES);
    if (can_wipe)
        return NULL;
    if (is_gvisor())
        return error_create("this is gVisor, which lacks MADV_WIPEONFORK and parts of ptrace; run "
                            "the program with another runtime, such as runc. `memprof maps` works "
                            "here");
    return error_create("this kernel lacks MADV_WIPEONFORK; memprof needs Linux 4.17 or later");
}
