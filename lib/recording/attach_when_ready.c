#include "recording/attach_when_ready.h"

#include "base/clock.h"
#include "base/log.h"

/* `ruby app.rb & memprof attach $!` finds a shell, then a loader, and only then Ruby. */
#define TIME_TO_BECOME_RUBY SECONDS(1)
#define TIME_TO_BOOT SECONDS(3)

static bool is_worth_waiting_for(pid_t pid, const struct error *error, uint64_t waited)
{
    struct process_status status;
    if (!process_status(pid, &status) || waited >= TIME_TO_BOOT)
        return false;
    if (error->kind == ERROR_NOT_RUBY)
        return clock_since_boot() - status.started < TIME_TO_BECOME_RUBY;
    return error->kind == ERROR_STARTING || error->kind == ERROR_GONE;
}

struct error *attach_when_ready(pid_t pid, const struct attach_request *request,
                                struct process **attached, struct recording **recording)
{
    uint64_t began = clock_monotonic();
    uint64_t first_started = 0;
    for (bool first = true;; first = false) {
        SCOPED(process) process = NULL;
        SCOPED(error) error = process_open(pid, &process);
        if (process && first_started && process->started != first_started)
            return process_gone_error(process);
        if (process) {
            first_started = process->started;
            error = recording_attach(process, request, recording);
        }
        if (!error)
            *attached = g_steal_pointer(&process);
        if (!error || !is_worth_waiting_for(pid, error, clock_monotonic() - began))
            return g_steal_pointer(&error);
        if (first)
            log_debug("waiting for process %d to get ready: %s", pid, error->message);
        clock_sleep(MILLISECONDS(10));
    }
}
