#include "process/obstacles/holding.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "process/obstacles/freezer.h"
#include "process/permission.h"
#include "process/seccomp.h"
#include "process/stopping.h"
#include "process/tree.h"

#define UNINTERRUPTIBLE_TIMEOUT SECONDS(1)

static struct error *check_thread(const struct process *process, pid_t thread, bool *is_run)
{
    pid_t tracer = process_tracer(thread);
    if (tracer && !tracer_is_memprof(tracer))
        return permission_error(thread, true);
    *is_run |= tracer != 0;
    uint64_t deadline = clock_monotonic() + UNINTERRUPTIBLE_TIMEOUT;
    while (is_uninterruptible(process, thread)) {
        if (clock_monotonic() >= deadline)
            return cannot_stop(process, thread);
        clock_sleep(MILLISECONDS(2));
    }
    return NULL;
}

struct error *holding_check(const struct process *process, bool *is_run)
{
    *is_run = false;
    TRY(freezer_check(process));
    /* No process has that id, so the call only shows whether a filter lets it through. */
    struct remote_call seize = REMOTE_CALL(ptrace, PTRACE_SEIZE, INT32_MAX);
    g_autofree char *own = process_file(PID_SELF, "status");
    if (status_number(own, "Seccomp") && !seccomp_allows_own_call(&seize))
        return permission_error(process->pid, true);
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++)
        TRY(check_thread(process, g_array_index(threads, pid_t, i), is_run));
    return NULL;
}

bool process_is_stopped_in(const struct process *process, uint64_t start, uint64_t end)
{
    struct process_status status;
    if (!process_status(process->pid, &status) || status.state != 'T')
        return false;
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++) {
        uint64_t sp, pc;
        if (thread_waiting_at(process, g_array_index(threads, pid_t, i), &sp, &pc) && pc >= start &&
            pc < end)
            return true;
    }
    return false;
}
