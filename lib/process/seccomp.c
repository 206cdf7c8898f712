#include "process/seccomp.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/log.h"
#include "process/bpf.h"
#include "process/remote_call.h"
#include "process/tree.h"

static struct error *refusal(const struct process *process, const struct remote_call *call)
{
    return error_create(
        "the seccomp filter of process %d does not allow %s, which memprof needs%s; "
        "allow it there (for systemd, in SystemCallFilter=)",
        process->pid, call->name, call_maps_code(call) ? " to get executable memory" : "");
}

static char *thread_status(const struct process *process, pid_t thread)
{
    g_autofree char *name = g_strdup_printf("task/%d/status", thread);
    return process_file(process->pid, name);
}

static struct error *unreadable(const struct process *process, const struct seccomp_check *check)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < check->count; i++) {
        if (!g_ptr_array_find_with_equal_func(names, check->calls[i].name, g_str_equal, NULL))
            g_ptr_array_add(names, (void *)check->calls[i].name);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return error_create("process %d has a seccomp filter, which could kill it for a call that "
                        "memprof needs, and only root outside any container can read it. Run "
                        "memprof so, or pass --ignore-seccomp if the filter allows %s",
                        process->pid, list);
}

static bool can_read_filters(const char *own_status)
{
    return status_capabilities(own_status, "CapEff") >> CAP_SYS_ADMIN & 1 &&
           status_number(own_status, "Seccomp") == SECCOMP_MODE_DISABLED;
}

/* Each container and each systemd service has a control group of its own. */
static bool is_in_our_sandbox(const struct process *process)
{
    g_autofree char *group = process_file(process->pid, "cgroup");
    g_autofree char *own_group = process_file(PID_SELF, "cgroup");
    return g_strcmp0(group, own_group) == 0 && process_shares_namespace(process, "pid") &&
           process_shares_namespace(process, "mnt");
}

/* The kernel shows no more than how many filters there are, so a match is likely, not certain. */
static bool looks_like_ours(const char *status, const char *own_status)
{
    return status_number(own_status, "Seccomp") == SECCOMP_MODE_FILTER &&
           status_number(status, "Seccomp") == SECCOMP_MODE_FILTER &&
           status_number(own_status, "Seccomp_filters") == status_number(status, "Seccomp_filters");
}

/* A first argument with which the call fails once past the filter, or else is harmless. */
static uint64_t harmless_first_argument(const struct remote_call *call)
{
    uint64_t first = call->arguments[0];
    if (call->number == SYS_rt_sigprocmask || call->number == SYS_exit ||
        call->number == SYS_ptrace)
        return first;
    /* Signal handlers cannot be shared without memory, and no address can be odd. */
    return call->number == SYS_clone ? (first | CLONE_SIGHAND) & ~(uint64_t)CLONE_VM : first | 1;
}

/* The arguments are the target's, so a call may fail here; only a filter's answers count. */
bool seccomp_allows_own_call(const struct remote_call *call)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        const uint64_t *with = call->arguments;
        uint64_t first = harmless_first_argument(call);
        long result = syscall(call->number, first, with[1], with[2], with[3], with[4], with[5]);
        _exit(result < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS));
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

struct error *seccomp_check_begin(const struct process *process, const struct remote_call *calls,
                                  size_t count, struct seccomp_check *check)
{
    *check = (struct seccomp_check){.calls = calls, .count = count};
    g_autofree char *own = process_file(PID_SELF, "status");
    bool all_like_ours = true;
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *status = thread_status(process, g_array_index(threads, pid_t, i));
        if (status_number(status, "Seccomp") != SECCOMP_MODE_DISABLED) {
            check->filtered = true;
            all_like_ours = all_like_ours && looks_like_ours(status, own);
        }
    }
    check->tried_by_twin = check->filtered && all_like_ours && is_in_our_sandbox(process);
    if (check->filtered)
        log_debug("process %d has a seccomp filter, %s", process->pid,
                  check->tried_by_twin
                      ? "which looks like memprof's own, so a child tries the calls"
                      : "which has to be read");
    /* Refuse before any hold: even a stop makes a thread run a call, restart_syscall. */
    if (check->filtered && !check->tried_by_twin && !can_read_filters(own))
        return unreadable(process, check);
    for (size_t i = 0; check->tried_by_twin && i < count; i++) {
        if (!seccomp_allows_own_call(&calls[i]))
            return refusal(process, &calls[i]);
    }
    return NULL;
}

static struct error *check_filter(const struct seccomp_check *check, const struct process *process,
                                  const struct sock_filter *program, size_t length)
{
    for (size_t i = 0; i < check->count; i++) {
        struct seccomp_data data = {.nr = (int)check->calls[i].number, .arch = arch_audit_id};
        memcpy(data.args, check->calls[i].arguments, sizeof(data.args));
        uint32_t action = bpf_evaluate(program, length, &data) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG) {
            log_debug("the seccomp filter's action for %s is %#x", check->calls[i].name, action);
            return refusal(process, &check->calls[i]);
        }
    }
    return NULL;
}

struct error *seccomp_check_thread(const struct seccomp_check *check, const struct process *process,
                                   pid_t thread)
{
    if (!check->count)
        return NULL;
    /* A filter may have been added since the check began. */
    g_autofree char *status = thread_status(process, thread);
    if (status_number(status, "Seccomp") == SECCOMP_MODE_DISABLED)
        return NULL;
    g_autofree char *own = process_file(PID_SELF, "status");
    if (check->tried_by_twin && looks_like_ours(status, own))
        return NULL;

    g_autofree struct sock_filter *program = g_new(struct sock_filter, BPF_MAXINSNS);
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, program);
        if (length < 0 && errno == ENOENT && index > 0)
            return NULL;
        if (length < 0) {
            log_debug("PTRACE_SECCOMP_GET_FILTER on thread %d: %s", thread, g_strerror(errno));
            return unreadable(process, check);
        }
        TRY(check_filter(check, process, program, (size_t)length));
    }
}

static struct error *check_held_thread(struct hold *hold, void *check)
{
    return seccomp_check_thread(check, hold->process, hold->only_thread);
}

struct error *seccomp_check_process(const struct seccomp_check *check, struct process *process)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++) {
        pid_t thread = g_array_index(threads, pid_t, i);
        g_autofree char *status = thread_status(process, thread);
        uint64_t pause = 0;
        if (status_number(status, "Seccomp") != SECCOMP_MODE_DISABLED &&
            g_hash_table_add(counts, (void *)status_number(status, "Seccomp_filters")))
            TRY(hold_run_thread(process, thread, check_held_thread, (void *)check, &pause));
    }
    return NULL;
}
