#include "run/exit_snapshots.h"

#include <spawn.h>
#include <sys/wait.h>

#include "base/log.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "recording/exit_wait.h"

struct exit_snapshots {
    const struct invocation *invocation;
    GPtrArray *lives; /* struct live *, each of which owns its process */
    uint32_t lease;
    /* One at a time, since each takes memory. */
    pid_t helper;
    struct live *helped;
};

static void live_and_process_destroy(void *element)
{
    struct process *process = ((struct live *)element)->process;
    live_destroy(element);
    process_destroy(process);
}

struct exit_snapshots *exit_snapshots_create(const struct invocation *invocation)
{
    struct exit_snapshots *snapshots = g_new0(struct exit_snapshots, 1);
    snapshots->invocation = invocation;
    snapshots->lives = g_ptr_array_new_with_free_func(live_and_process_destroy);
    snapshots->lease = 1;
    return snapshots;
}

void exit_snapshots_destroy(struct exit_snapshots *snapshots)
{
    for (guint i = 0; i < snapshots->lives->len; i++)
        exit_wait_release(snapshots->lives->pdata[i]);
    if (snapshots->helper)
        waitpid(snapshots->helper, NULL, 0);
    g_ptr_array_unref(snapshots->lives);
    g_free(snapshots);
}

static gboolean is_of_process(const void *live, const void *process)
{
    const struct process *own = ((const struct live *)live)->process, *other = process;
    return own->pid == other->pid && g_bytes_equal(own->auxv, other->auxv);
}

void exit_snapshots_add(struct exit_snapshots *snapshots, pid_t pid)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    if (!log_if_error(process_open(pid, &process), "preparing for --gc") ||
        g_ptr_array_find_with_equal_func(snapshots->lives, process, is_of_process, NULL) ||
        !log_if_error(live_find(process, &live), "preparing for --gc") || !live ||
        !log_if_error(exit_wait_renew(live, snapshots->lease), "preparing for --gc"))
        return;
    process = NULL;
    g_ptr_array_add(snapshots->lives, g_steal_pointer(&live));
}

static void end_wait(struct exit_snapshots *snapshots, struct live *live)
{
    exit_wait_release(live);
    g_ptr_array_remove(snapshots->lives, live);
}

static void start_helper(struct exit_snapshots *snapshots, struct live *live)
{
    static const char *const passed_on[] = {"verbose", "ignore-seccomp", "untested-ruby"};
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arguments, g_strdup("memprof"));
    g_ptr_array_add(arguments, g_strdup(EXIT_SNAPSHOT_COMMAND));
    g_ptr_array_add(arguments, g_strdup_printf("%d", live->process->pid));
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++) {
        if (option_text(snapshots->invocation, passed_on[i]))
            g_ptr_array_add(arguments, g_strconcat("--", passed_on[i], NULL));
    }
    g_ptr_array_add(arguments, NULL);

    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t helper;
    int reason = posix_spawn(&helper, "/proc/self/exe", NULL, &attributes,
                             (char **)arguments->pdata, environ);
    posix_spawnattr_destroy(&attributes);
    if (reason) {
        say("memprof: --gc failed for process %d: %s", live->process->pid, g_strerror(reason));
        end_wait(snapshots, live);
        return;
    }
    snapshots->helper = helper;
    snapshots->helped = live;
}

void exit_snapshots_poll(struct exit_snapshots *snapshots)
{
    snapshots->lease = snapshots->lease % INT32_MAX + 1;
    for (guint i = snapshots->lives->len; i-- > 0;) {
        struct live *live = snapshots->lives->pdata[i];
        if (live != snapshots->helped && live_state(live) != LIVE_RECORDING)
            g_ptr_array_remove_index(snapshots->lives, i);
        else if (exit_wait_has_begun(live) && succeeded(exit_wait_renew(live, snapshots->lease)) &&
                 !snapshots->helper)
            start_helper(snapshots, live);
    }
}

bool exit_snapshots_is_helper(const struct exit_snapshots *snapshots, pid_t pid)
{
    return pid == snapshots->helper;
}

void exit_snapshots_note_end(struct exit_snapshots *snapshots, pid_t pid)
{
    if (pid != snapshots->helper)
        return;
    snapshots->helper = 0;
    end_wait(snapshots, g_steal_pointer(&snapshots->helped));
}
