#include "snapshot/copy.h"

#include <errno.h>
#include <linux/close_range.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch_copy.h"
#include "base/fault.h"
#include "base/log.h"
#include "process/mappings.h"
#include "process/seccomp.h"
#include "snapshot/copy_control.h"

struct error *copy_explain(struct copy *copy, struct error *error)
{
    if (!error || error->kind != ERROR_GONE)
        return error;
    error_destroy(error);
    return copy_ended_error(copy);
}

static struct error *own_call(struct copy *copy, struct remote_call call, uint64_t *result)
{
    struct registers registers;
    TRY(copy_read_registers(copy, &registers));
    TRY(copy_make_call(copy, &registers, &call));
    *result = (uint64_t)registers_call_result(&registers);
    if (registers_call_result(&registers) >= 0)
        return NULL;
    errno = (int)-registers_call_result(&registers);
    return error_from_errno("%s failed in the copy of process %d", call.name, copy->original->pid);
}

#define OWN_CALL(copy, result, ...)                                                                \
    own_call(copy, (struct remote_call)REMOTE_CALL(__VA_ARGS__), result)

struct error *copy_map(struct copy *copy, uint64_t size, int protection, uint64_t *address)
{
    return OWN_CALL(copy, address, mmap, 0, size, (uint64_t)protection,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, (uint64_t)-1);
}

static struct error *protect_shared_memory(struct copy *copy)
{
    g_autoptr(GArray) maps = NULL;
    TRY(maps_read(copy->process, &maps));
    for (guint i = 0; i < maps->len; i++) {
        struct mapping mapping = g_array_index(maps, struct mapping, i);
        uint64_t result;
        mapping.path = NULL;
        if (mapping.shared)
            g_array_append_val(copy->shared, mapping);
        if (mapping.shared && mapping.writable)
            TRY(OWN_CALL(copy, &result, mprotect, mapping.start, mapping.end - mapping.start,
                         PROT_READ));
    }
    return NULL;
}

/*
 * While it shares the original's table of descriptors, an exec there loses its record locks, and an
 * exit frees its ports late. Before Linux 5.9, or under a filter, close_range cannot be used.
 */
static void drop_descriptors(struct copy *copy)
{
    struct remote_call call = REMOTE_CALL(close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE);
    struct seccomp_check check;
    uint64_t result;
    struct error *error = seccomp_check_begin(copy->process, &call, 1, &check);
    if (!error)
        error = seccomp_check_thread(&check, copy->process, copy->launch.copy);
    log_if_error(error ? error : own_call(copy, call, &result), "the copy keeps the descriptors");
}

static struct error *seize(struct copy *copy)
{
    pid_t pid = copy->launch.copy;
    struct process_status status;
    SCOPED(error) unopened = process_open(pid, &copy->process);
    /* A copy that is being killed cannot be opened, and is gone a moment later. */
    if (unopened)
        clock_sleep(MILLISECONDS(100));
    fault_step();
    /* The helper kills a copy that is not seized in time, and its pid could then be reused. */
    if (!process_status(pid, &status) || status.parent != copy->original->pid || !status.is_copy)
        return copy_ended_error(copy);
    TRY(g_steal_pointer(&unopened));
    process_offer_to_oom_killer(pid);
    prlimit(pid, RLIMIT_CORE, &(struct rlimit){0}, NULL);
    if (ptrace(PTRACE_SEIZE, pid, NULL,
               (long)(PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) != 0) {
        if (errno == ESRCH)
            return copy_ended_error(copy);
        struct error *error =
            error_from_errno("cannot trace the copy of process %d", copy->original->pid);
        kill(pid, SIGKILL);
        return error;
    }
    copy->seized = true;
    guard_note_traced(copy->guard, true);
    int signal;
    return copy_resume(copy, PTRACE_INTERRUPT, &signal);
}

static struct error *confine(struct copy *copy)
{
    TRY(seize(copy));
    /* The copy makes these calls itself, but may have been seized before it got to them. */
    uint64_t result;
    TRY(OWN_CALL(copy, &result, prctl, PR_SET_PDEATHSIG, SIGKILL));
    TRY(OWN_CALL(copy, &result, prctl, PR_SET_NAME, copy->launch.code));
    drop_descriptors(copy);
    /* A fault while its signal is blocked would reset Ruby's handler. */
    uint64_t none = 0;
    ptrace(PTRACE_SETSIGMASK, copy->launch.copy, sizeof(none), &none);
    return protect_shared_memory(copy);
}

struct error *copy_create(struct process *original, const struct launch_request *request,
                          struct guard_terms *terms, struct copy **result)
{
    SCOPED(copy) copy = g_new0(struct copy, 1);
    copy->original = original;
    copy->terms = terms;
    copy->shared = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    /* Ctrl-Z would keep the copy alive, while the original's writes go on copying pages. */
    sigset_t put_off;
    sigemptyset(&put_off);
    sigaddset(&put_off, SIGCHLD);
    sigaddset(&put_off, SIGTSTP);
    sigprocmask(SIG_BLOCK, &put_off, &copy->signals_before);
    /* A write to the log can block, which would keep the copy alive too. */
    log_defer();
    TRY(guard_launch(original, request, &copy->launch, terms, &copy->guard));
    log_debug("made copy %d of process %d, which has %u threads", copy->launch.copy, original->pid,
              copy->launch.threads->len);
    TRY(copy_explain(copy, confine(copy)));
    *result = g_steal_pointer(&copy);
    return NULL;
}

void copy_destroy(struct copy *copy)
{
    log_if_error(copy_stop_guard(copy), "the guard ended the copy");
    if (copy->seized) {
        kill(copy->launch.copy, SIGKILL);
        int status;
        pid_t changed;
        do {
            changed = waitpid(copy->launch.copy, &status, __WALL);
        } while (changed < 0 ? errno == EINTR : WIFSTOPPED(status));
    }
    launch_finish(copy->original, &copy->launch);
    sigprocmask(SIG_SETMASK, &copy->signals_before, NULL);
    if (copy->process)
        process_destroy(copy->process);
    g_array_unref(copy->shared);
    g_free(copy);
    log_resume();
}
