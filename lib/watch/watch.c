#include "watch/watch.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/numbers.h"
#include "watch/analysis.h"
#include "watch/attaching.h"
#include "watch/claim.h"
#include "watch/folder.h"
#include "watch/metrics.h"

/* The descriptors that the loop waits for. Each target's follows. */
enum {
    FD_SIGNALS,
    FD_SERVER,
    FD_ATTACH,
    FD_ANALYSIS,
    FD_FIRST_TARGET,
};

struct loop {
    struct watch watch;
    struct discovery *discovery;
    struct attaching attaching;
    struct analysis analysis;
    struct server *server; /* or NULL */
    int signals;
    GArray *fds; /* struct pollfd, as the last wait left them */
    bool has_had_target;
};

static void describe(void *context, struct served_state *state)
{
    const struct loop *loop = context;
    metrics_describe(&loop->watch, loop->discovery, state);
}

static void pass_notice_on(void *context, const char *sentence)
{
    watch_event(&((const struct loop *)context)->watch, "%s", sentence);
}

static bool is_readable(const struct loop *loop, guint index)
{
    return index < loop->fds->len && g_array_index(loop->fds, struct pollfd, index).revents;
}

static void add_fd(struct loop *loop, int fd)
{
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    g_array_append_val(loop->fds, entry);
}

static void wait_until(struct loop *loop, uint64_t time)
{
    g_array_set_size(loop->fds, 0);
    add_fd(loop, loop->signals);
    add_fd(loop, loop->server ? server_fd(loop->server) : -1);
    add_fd(loop, loop->attaching.job.pid ? loop->attaching.job.fd : -1);
    add_fd(loop, loop->analysis.job.pid ? loop->analysis.job.fd : -1);
    /* Older kernels tell how a process ended only until its parent has collected it. */
    for (guint i = 0; i < loop->watch.targets->len; i++) {
        const struct target *target = loop->watch.targets->pdata[i];
        add_fd(loop, target->has_ended ? -1 : end_watch_fd(target->keeper->end));
    }
    struct timespec timeout = clock_timespec(rise(clock_monotonic(), time));
    ppoll((struct pollfd *)(void *)loop->fds->data, loop->fds->len, &timeout, NULL);
}

static void remove_target(struct loop *loop, guint index)
{
    const struct target *target = loop->watch.targets->pdata[index];
    struct candidate *candidate =
        discovery_find(loop->discovery, target->pid, target->keeper->recording->started);
    if (candidate) {
        candidate->refusal = target->was_detached ? REFUSAL_DETACHED : REFUSAL_NONE;
        candidate->next_look = 0;
    }
    g_ptr_array_remove_index(loop->watch.targets, index);
    discovery_hasten(loop->discovery);
    malloc_trim(0);
}

/* Returns when the next is due. */
static uint64_t step_targets(struct loop *loop)
{
    uint64_t next = UINT64_MAX;
    for (guint i = loop->watch.targets->len; i-- > 0;) {
        struct target *target = loop->watch.targets->pdata[i];
        uint64_t due = target_step(&loop->watch, target, is_readable(loop, FD_FIRST_TARGET + i));
        next = MIN(next, due);
        loop->has_had_target = true;
        if (target_is_finished(target))
            remove_target(loop, i);
    }
    return next;
}

static bool has_refused_all_named(const struct loop *loop)
{
    const GArray *pids = loop->watch.options->pids;
    for (guint i = 0; i < pids->len; i++) {
        const struct candidate *candidate = g_hash_table_lookup(
            loop->discovery->candidates, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
        if (candidate && candidate->refusal != REFUSAL_FAILED)
            return false;
    }
    return pids->len && !loop->has_had_target && !loop->watch.targets->len &&
           !loop->attaching.job.pid;
}

static struct error *run(struct loop *loop)
{
    while (!is_readable(loop, FD_SIGNALS)) {
        uint64_t next = step_targets(loop);
        /* This comes before the attaches, since a new target's room is read in its first step. */
        analysis_step(&loop->analysis, &loop->watch);
        guint count = loop->watch.targets->len;
        discovery_step(loop->discovery, &loop->watch);
        attaching_step(&loop->attaching, &loop->watch, loop->discovery);
        if (is_readable(loop, FD_SERVER))
            server_step(loop->server);
        if (has_refused_all_named(loop))
            return error_create("there is nothing to watch");
        /* A new target is due at once. The targets' polls wake the loop often enough for a scan. */
        wait_until(loop, loop->watch.targets->len > count ? 0
                         : count                          ? next
                                                          : loop->discovery->next_scan);
    }
    return NULL;
}

static struct error *detach_all(struct loop *loop)
{
    struct watch *watch = &loop->watch;
    analysis_stop(&loop->analysis);
    attaching_finish(&loop->attaching, watch, loop->discovery);
    unsigned detached = 0, stuck = 0;
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *target = watch->targets->pdata[i];
        /* It may have died a moment ago. */
        target_step(watch, target, true);
        if (target->has_ended)
            continue;
        SCOPED(error) error = target_detach(target);
        if (error)
            watch_event_of(watch, target->pid, target->title, "could not be detached: %s",
                           error->message);
        *(error ? &stuck : &detached) += 1;
    }
    if (loop->has_had_target || detached)
        watch_event(watch, "stopped, and detached %u process%s", detached,
                    detached == 1 ? "" : "es");
    return stuck ? error_create("%u process%s still attached; see above", stuck,
                                stuck == 1 ? " is" : "es are")
                 : NULL;
}

/* The dead come first: a named process may be among them, and is then no error. */
static struct error *add_named_and_dead(struct loop *loop)
{
    struct watch *watch = &loop->watch;
    g_autoptr(GPtrArray) keepers = claim_the_dead();
    for (guint i = 0; i < keepers->len; i++)
        g_ptr_array_add(watch->targets, target_create(watch, keepers->pdata[i], false));
    for (guint i = 0; i < watch->options->pids->len; i++) {
        pid_t pid = g_array_index(watch->options->pids, pid_t, i);
        SCOPED(error) error = discovery_name(loop->discovery, pid);
        if (error && !targets_find(watch, pid) && watch->options->pids->len == 1)
            return g_steal_pointer(&error);
        if (error && !targets_find(watch, pid))
            watch_event(watch, "process %d is not watched: %s", pid, error->message);
    }
    return NULL;
}

static struct error *prepare_process(int *signals)
{
    /* Each target takes about twenty descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Whoever reads the events may go away. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    /* nohup asks to outlast the terminal. */
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    *signals = signalfd(-1, &ending, SFD_CLOEXEC);
    return *signals < 0 ? error_from_errno("cannot wait for signals") : NULL;
}

struct error *watch_run(const struct watch_options *options)
{
    TRY(store_create_folder());
    TRY(error_wrap(folder_check(options->folder), "choose another --dir"));
    SCOPED_FD signals = -1;
    TRY(prepare_process(&signals));
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func((GDestroyNotify)target_destroy);
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    SCOPED(discovery) discovery = discovery_create();
    struct loop loop = {.watch = {.options = options, .targets = targets},
                        .discovery = discovery,
                        .signals = signals,
                        .fds = fds};
    attaching_init(&loop.attaching);
    struct server_source source = {describe, pass_notice_on, &loop};
    SCOPED(server) server = NULL;
    if (options->listen)
        TRY(server_create(options->listen, &source, &server));
    loop.server = server;

    SCOPED(error) error = add_named_and_dead(&loop);
    if (!error) {
        watch_event(&loop.watch, "watching %s; incidents go to %s",
                    options->pids->len ? "the named processes and their workers"
                                       : "every Ruby process",
                    options->folder);
        if (server)
            watch_event(&loop.watch, "serving metrics and profiles at %s", server_url(server));
        error = run(&loop);
    }
    SCOPED(error) stuck = detach_all(&loop);
    return error ? g_steal_pointer(&error) : g_steal_pointer(&stuck);
}
