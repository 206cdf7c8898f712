#include "watch/attaching.h"

#include <inttypes.h>

#include "base/log.h"
#include "process/headroom.h"
#include "recording/attach.h"
#include "recording/detach.h"
#include "watch/claim.h"
#include "watch/target.h"

#define SAMPLE_INTERVAL 10000
#define TRACERS 0

/* However fast Rubies come and go, attaching takes one part in this many of a CPU. */
#define DUTY 100
#define CREDIT SECONDS(60) /* the CPU time that a burst of attaches may use ahead */
/* A process that is starting gets this many tries, a scan apart. */
#define QUIET_TRIES 5
#define FIRST_RETRY SECONDS(60)
#define MAX_DOUBLINGS 8
#define LOOK_INTERVAL_WHEN_TAKEN SECONDS(3)
/* Enough for one more target, and then still for checkpoints, incidents and scrapes. */
#define MIN_FREE_DESCRIPTORS 96

struct attach_job {
    const struct watch_options *options;
    pid_t pid;
    uint64_t started;
    uint64_t id;
};

void attaching_init(struct attaching *attaching)
{
    *attaching = (struct attaching){.budget = {.duty = DUTY}};
}

static struct error *attach_in_child(const void *context, struct job_result *result)
{
    const struct attach_job *job = context;
    struct attach_request request = {
        .options = {.sample = SAMPLE_INTERVAL,
                    .stacks = SAMPLE_INTERVAL,
                    .tracers = TRACERS,
                    .max_memory = job->options->max_memory,
                    .ignore_seccomp = job->options->snapshot.ignore_seccomp},
        .id = job->id,
        .shared_fd = &result->fd};
    SCOPED(process) process = NULL;
    SCOPED(recording) recording = NULL;
    TRY(process_reopen(job->pid, job->started, &process));
    return recording_attach(process, &request, &recording);
}

static void say_refusal(const struct watch *watch, struct candidate *candidate,
                        enum refusal refusal, const char *why)
{
    if (candidate->refusal != refusal) {
        g_autofree char *title = process_public_title(candidate->pid);
        watch_event_of(watch, candidate->pid, title, "is not watched: %s", why);
    }
    candidate->refusal = refusal;
}

static void leave_to_others(const struct watch *watch, struct candidate *candidate,
                            enum refusal refusal)
{
    if (refusal != REFUSAL_DETACHED)
        say_refusal(watch, candidate, refusal,
                    refusal == REFUSAL_WATCHED
                        ? "another `memprof watch` has it, and this one takes over if that ends"
                        : "somebody is recording it, and the watch begins when that ends");
    candidate->next_look = clock_since_boot() + LOOK_INTERVAL_WHEN_TAKEN;
}

/* An obstacle such as a debugger can go away, so the attach is retried with exponential backoff. */
static void note_failure(const struct watch *watch, struct candidate *candidate,
                         const struct error *error)
{
    log_debug("attaching to process %d: %s", candidate->pid, error->message);
    bool may_be_starting = error->kind == ERROR_STARTING || error->kind == ERROR_AGAIN ||
                           error->kind == ERROR_GONE ||
                           (error->kind == ERROR_NOT_RUBY &&
                            clock_since_boot() < candidate->started + SECONDS(QUIET_TRIES));
    candidate->next_look = 0;
    if (!process_exists(candidate->pid, candidate->started) ||
        (may_be_starting && ++candidate->failures < QUIET_TRIES))
        return;
    candidate->failures = MAX(candidate->failures, QUIET_TRIES) + 1;
    candidate->next_look =
        clock_since_boot() +
        (FIRST_RETRY << MIN(candidate->failures - QUIET_TRIES - 1, MAX_DOUBLINGS));
    /* Say nothing of a process that merely has a name like Ruby's, unless the user asked for it. */
    if (error->kind != ERROR_NOT_RUBY || candidate->is_named)
        say_refusal(watch, candidate, REFUSAL_FAILED, error->message);
}

/* `candidate` is NULL if the process has gone. */
static void add_target(struct watch *watch, struct candidate *candidate, struct keeper *keeper,
                       const char *news)
{
    struct target *target = target_create(watch, keeper, candidate && candidate->is_named);
    g_ptr_array_add(watch->targets, target);
    if (candidate) {
        candidate->refusal = REFUSAL_NONE;
        candidate->failures = 0;
    }
    watch_event_of(watch, target->pid, target->title, "%s%s%s", news,
                   target->container ? ", in container " : "",
                   target->container ? target->container : "");
}

void attaching_finish(struct attaching *attaching, struct watch *watch, struct discovery *discovery)
{
    if (!attaching->job.pid)
        return;
    SCOPED(process) process = g_steal_pointer(&attaching->process);
    SCOPED_JOB_RESULT result = {.fd = -1};
    SCOPED(error) error = job_finish(&attaching->job, &result);
    cpu_budget_charge(&attaching->budget, result.cpu_time);
    struct candidate *candidate = discovery_find(discovery, process->pid, process->started);
    /* A scan may have made it ready again meanwhile. */
    if (candidate)
        candidate->is_ready = false;
    struct recording *recording = error ? NULL : store_load(attaching->id);
    if (!recording) {
        if (candidate && error)
            note_failure(watch, candidate, error);
        return;
    }
    claim(result.fd);
    add_target(watch, candidate,
               keeper_create(recording, g_steal_pointer(&process), fd_steal(&result.fd)),
               "is being watched");
}

static struct error *take_over(struct watch *watch, struct candidate *candidate,
                               struct process **process, const struct live *live)
{
    if (live_state(live) == LIVE_CLOSED)
        return error_wrap(recording_detach_by_id(candidate->pid, live->source.id),
                          "finishing an interrupted detach");
    struct keeper *keeper = NULL;
    TRY(claim_recording(process, live, &keeper));
    if (keeper)
        add_target(watch, candidate, keeper,
                   "is being watched again, with the recording that an earlier watch left");
    else
        leave_to_others(watch, candidate, REFUSAL_WATCHED);
    return NULL;
}

static struct error *check_descriptors(void)
{
    uint64_t limit;
    if (headroom_free_descriptors(PID_SELF, &limit) >= MIN_FREE_DESCRIPTORS)
        return NULL;
    return error_create("the watch is near its limit of %" PRIu64 " open files; raise that with "
                        "`ulimit -n` or LimitNOFILE=",
                        limit);
}

static struct error *try_candidate(struct attaching *attaching, struct watch *watch,
                                   struct candidate *candidate)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_reopen(candidate->pid, candidate->started, &process));
    if (!claim(process->memory_fd)) {
        leave_to_others(watch, candidate, REFUSAL_WATCHED);
        return NULL;
    }
    TRY(live_find(process, &live));
    bool is_theirs = live && !id_is_of_watch(live->source.id);
    if (is_theirs || candidate->refusal == REFUSAL_DETACHED) {
        leave_to_others(watch, candidate, is_theirs ? REFUSAL_RECORDED : REFUSAL_DETACHED);
        return NULL;
    }
    TRY(check_descriptors());
    if (live)
        return take_over(watch, candidate, &process, live);
    attaching->id = store_new_watch_id();
    TRY(job_start(
        &attaching->job, attach_in_child,
        &(struct attach_job){watch->options, process->pid, process->started, attaching->id}));
    attaching->process = g_steal_pointer(&process);
    return NULL;
}

static bool has_credit(struct attaching *attaching, const struct watch *watch)
{
    uint64_t debt = cpu_budget_debt(&attaching->budget);
    if (debt > CREDIT && !attaching->is_rationed)
        watch_event(watch,
                    "Ruby processes start faster than %d%% of a CPU can attach to them, so new "
                    "ones now wait, and the oldest go first",
                    100 / DUTY);
    attaching->is_rationed = debt > (attaching->is_rationed ? CREDIT / 2 : CREDIT);
    return debt <= CREDIT;
}

void attaching_step(struct attaching *attaching, struct watch *watch, struct discovery *discovery)
{
    if (job_is_done(&attaching->job))
        attaching_finish(attaching, watch, discovery);
    while (!attaching->job.pid && has_credit(attaching, watch)) {
        struct candidate *candidate = discovery_take(discovery);
        if (!candidate)
            return;
        SCOPED(error) error = try_candidate(attaching, watch, candidate);
        if (error)
            note_failure(watch, candidate, error);
    }
}
