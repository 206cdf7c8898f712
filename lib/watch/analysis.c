#include "watch/analysis.h"

#include <sys/prctl.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "leaks/check.h"
#include "render/figures.h"
#include "views/leaks/wording.h"
#include "watch/evidence.h"
#include "watch/folder.h"
#include "watch/incidents.h"
#include "watch/threshold.h"

/* These end the child's wait: as soon as it is long enough to judge by, and at once. */
#define SIGNAL_HURRY SIGUSR1
#define SIGNAL_END SIGUSR2

/* The wait is long enough for this much growth, but at most 1/3 of the time to the limit. */
#define GROWTH_IN_WAIT MEBIBYTES(4)
#define USUAL_WAIT (LEAKS_MIN_WINDOW + SECONDS(3))
#define MAX_WAIT SECONDS(600)
#define MIN_WAIT SECONDS(3)
#define PART_OF_TIME_LEFT 3
/* How long the child may take beyond its wait. Snapshots of a very large heap take minutes. */
#define TIMEOUT SECONDS(900)
#define TIMEOUT_AFTER_END SECONDS(60) /* of the target */
/* The rests between analyses, in multiples of the wait, which slows the process by an eighth. */
#define REST_BEFORE_CONFIRMING 1
#define FIRST_REST 4
#define MAX_DOUBLINGS 5
/* With under 1/3 of its group's limit free, a process with no known leak gets no rest. */
#define SHORT_ROOM_PART 3
/* Growth by half and by this much, over analyses that found nothing, is an incident too. */
#define MIN_UNEXPLAINED MEBIBYTES(32)
/* An analysis that is this recent, and names a holder, also serves for a threshold's incident. */
#define FRESH_ANALYSIS SECONDS(300)

struct choice {
    struct target *target;
    enum incident_reason reason;
    uint64_t rate;
};

/* In the child. */
static volatile sig_atomic_t is_hurried, must_end;
static const struct target *analysed;

static void note_signal(int signal)
{
    *(signal == SIGNAL_END ? &must_end : &is_hurried) = true;
}

static bool goes_on(G_GNUC_UNUSED const struct leak_check *check, G_GNUC_UNUSED const GArray *pids,
                    uint64_t waited)
{
    return waited < (must_end ? MIN_WAIT : is_hurried ? USUAL_WAIT : MAX_WAIT);
}

static bool names_a_holder(const struct leaks *leaks)
{
    return leaks->significant && leak_at(leaks, 0)->holder;
}

/* An answer that was cut short, or had no snapshot, must not take the place of a holder's name. */
static struct error *save(const struct leaks *leaks, const GPtrArray *warnings, bool is_whole)
{
    if (analysed->analysis && names_a_holder(analysed->analysis->leaks) && !names_a_holder(leaks) &&
        (!is_whole || leaks->lacks_snapshot))
        return NULL;
    return saved_leaks_write(analysed->keeper->recording->id, leaks, warnings);
}

/* The OOM killer may take this process before the wait is over. */
static void save_so_far(const struct leaks *leaks, const GPtrArray *warnings)
{
    log_if_error(save(leaks, warnings, false), "saving the analysis so far");
}

static struct error *analyse_in_child(const void *context, G_GNUC_UNUSED struct job_result *result)
{
    struct leak_check check = *(const struct leak_check *)context;
    /* Its own watchdog then takes the hooks on stores out. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    SCOPED(leaks) leaks = NULL;
    g_autoptr(GPtrArray) warnings = sentences_create();
    SCOPED(error) error = leak_check_run(analysed->pid, &check, &leaks, warnings);
    if (leaks)
        TRY(save(leaks, warnings, !error && leaks->duration >= LEAKS_MIN_WINDOW));
    return g_steal_pointer(&error);
}

static uint64_t wait_for(const struct choice *choice)
{
    const struct target *target = choice->target;
    uint64_t wait = USUAL_WAIT;
    if (choice->rate)
        wait = CLAMP(SECONDS(GROWTH_IN_WAIT / choice->rate), USUAL_WAIT, MAX_WAIT);
    uint64_t rate = MAX(choice->rate, target->growth.recent_rate);
    uint64_t seconds_left = rate ? target->keeper->room.bytes / rate : UINT64_MAX;
    if (seconds_left / PART_OF_TIME_LEFT < wait / SECONDS(1))
        wait = MAX(SECONDS(seconds_left / PART_OF_TIME_LEFT), MIN_WAIT);
    return wait;
}

/* After each analysis that had nothing new, the rest is twice as long. */
static void back_off(const struct watch *watch, const struct analysis *analysis, bool has_news)
{
    struct back_off rest = analysis->target->back_off;
    rest.doublings = has_news ? 1 : MIN(rest.doublings, MAX_DOUBLINGS);
    rest.until =
        clock_monotonic() + (MAX(analysis->wait, USUAL_WAIT) * FIRST_REST << rest.doublings++);
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *relative = watch->targets->pdata[i];
        if (relative->family == analysis->target->family)
            relative->back_off = rest;
    }
}

/* Takes the keys. Returns false if an earlier incident has said all that this one would. */
static bool report(const struct watch *watch, struct target *target, enum incident_reason reason,
                   GPtrArray *keys)
{
    if (reason == INCIDENT_THRESHOLD)
        g_ptr_array_add(keys, g_strdup_printf("threshold %x", target->family));
    if (keys->len && !folder_has_keys(watch->options->folder, keys)) {
        incidents_add(target, reason, keys);
        return true;
    }
    const struct leaks *leaks = target->analysis ? target->analysis->leaks : NULL;
    g_autofree char *summary = leaks ? leaks_summary(leaks) : NULL;
    if (keys->len)
        watch_event_of(watch, target->pid, target->title, "%s, as an earlier incident says%s%s",
                       reason == INCIDENT_THRESHOLD ? "has passed the threshold"
                                                    : "goes on growing",
                       summary ? ": " : "", summary ? summary : "");
    else
        watch_event_of(watch, target->pid, target->title, "shows no %sleak",
                       summary ? "clear " : "");
    g_ptr_array_unref(keys);
    return false;
}

/* It goes up at each rise by half, so that an earlier incident does not stand for a later rise. */
static unsigned size_class(uint64_t bytes)
{
    unsigned steps = 0;
    for (uint64_t size = MIN_UNEXPLAINED; size <= bytes && size < INT64_MAX; size += size / 2)
        steps++;
    return steps;
}

/* A slow leak in C is too small for any one wait to show. */
static void add_unexplained(struct target *target, GPtrArray *keys)
{
    uint64_t since = target->unexplained_from;
    if (!keys->len && since && target->rss_bytes >= since + MAX(since / 2, MIN_UNEXPLAINED))
        g_ptr_array_add(keys, g_strdup_printf("unexplained %x %u", target->family,
                                              size_class(target->rss_bytes)));
    if (keys->len || !since)
        target->unexplained_from = keys->len ? 0 : target->rss_bytes;
}

static void conclude(struct analysis *analysis, const struct watch *watch,
                     const struct error *error)
{
    struct target *target = analysis->target;
    bool is_new = target->analysis && target->analysis->at >= analysis->began_at;
    if (error && !is_new)
        watch_event_of(watch, target->pid, target->title, "could not be analysed: %s",
                       error->message);
    struct evidence evidence =
        evidence_weigh(target->analysis ? target->analysis->leaks : NULL, target->leak_rate,
                       target->family, is_new ? target->suspects : NULL);
    g_clear_pointer(&target->suspects, g_ptr_array_unref);
    target->suspects = evidence.suspects;
    bool has_suspects_only = is_new && !evidence.leaks->len && evidence.suspects->len;
    target->confirm_at = has_suspects_only && !analysis->is_confirming
                             ? clock_monotonic() + analysis->wait * REST_BEFORE_CONFIRMING
                             : 0;
    if (is_new)
        add_unexplained(target, evidence.leaks);
    bool has_news = false;
    if (is_new || !error || analysis->reason == INCIDENT_THRESHOLD)
        has_news = report(watch, target, analysis->reason, evidence.leaks);
    else
        g_ptr_array_unref(evidence.leaks);
    growth_forget(&target->growth);
    back_off(watch, analysis, has_news);
}

static void take_result(struct analysis *analysis)
{
    struct target *target = analysis->target;
    struct saved_leaks *saved = saved_leaks_read(target->keeper->recording->id);
    if (saved) {
        g_clear_pointer(&target->analysis, saved_leaks_destroy);
        target->analysis = saved;
    }
    target->is_being_analysed = false;
}

void analysis_stop(struct analysis *analysis)
{
    if (!analysis->job.pid)
        return;
    job_kill(&analysis->job);
    take_result(analysis);
}

static void collect(struct analysis *analysis, const struct watch *watch)
{
    struct target *target = analysis->target;
    uint64_t now = clock_monotonic();
    if (target->has_ended)
        analysis->deadline =
            MIN(analysis->deadline, target->was_detached ? now : now + TIMEOUT_AFTER_END);
    /* The last snapshot needs room too, and growth can be faster than was foreseen. */
    if (target->rss_bytes >= analysis->last_chance_rss) {
        kill(analysis->job.pid, SIGNAL_END);
        analysis->last_chance_rss = UINT64_MAX;
    }
    bool is_done = job_is_done(&analysis->job);
    if (!is_done && now < analysis->deadline)
        return;
    SCOPED_JOB_RESULT result = {.fd = -1};
    SCOPED(error)
    error = is_done ? job_finish(&analysis->job, &result) : error_create("it timed out");
    job_kill(&analysis->job);
    take_result(analysis);
    /* If it has died, that incident has the analysis. */
    if (!target->has_ended && live_state(target->keeper->live) == LIVE_RECORDING)
        conclude(analysis, watch, error);
}

static uint64_t rate_worth_analysis(const struct target *target)
{
    uint64_t now = clock_monotonic();
    if (target->confirm_at)
        return now >= target->confirm_at ? MAX(target->leak_rate, 1) : 0;
    const struct room *room = &target->keeper->room;
    bool is_urgent = room->is_group_limit && room->bytes < room->limit / SHORT_ROOM_PART &&
                     !(target->analysis && target->analysis->leaks->significant);
    if (now < target->back_off.until && !is_urgent)
        return 0;
    return growth_lasting_rate(&target->growth, target_significant_gain(target));
}

static uint64_t grown(const struct target *target)
{
    return rise(target->first_rss_bytes, target->rss_bytes);
}

/* Prefers a process that is past the threshold, and among equals the one that has grown most. */
static struct choice choose(const struct watch *watch)
{
    struct choice best = {0};
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *target = watch->targets->pdata[i];
        if (target->has_ended)
            continue;
        struct choice choice = {target, INCIDENT_THRESHOLD, 0};
        if (!threshold_is_newly_passed(watch->options, target))
            choice = (struct choice){target, INCIDENT_GROWTH, rate_worth_analysis(target)};
        if (choice.reason == INCIDENT_GROWTH && !choice.rate)
            continue;
        if (!best.target || (choice.reason == best.reason ? grown(target) > grown(best.target)
                                                          : choice.reason == INCIDENT_THRESHOLD))
            best = choice;
    }
    return best;
}

static void hurry(struct analysis *analysis, struct target *over_threshold)
{
    if (over_threshold == analysis->target) {
        analysis->reason = INCIDENT_THRESHOLD;
        over_threshold->passed_at = clock_monotonic();
    }
    if (!analysis->is_hurried)
        kill(analysis->job.pid, SIGNAL_HURRY);
    analysis->is_hurried = true;
}

static struct error *start_child(struct analysis *analysis, const struct watch_options *options)
{
    struct leak_check check = {.options = options->snapshot,
                               .duration = analysis->wait,
                               .max_memory = options->max_memory,
                               .skips_children = true,
                               .waiting = goes_on,
                               .compared = save_so_far};
    analysed = analysis->target;
    is_hurried = must_end = false;
    /* The child has the handlers from its first moment. */
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGNAL_HURRY, &action, NULL);
    sigaction(SIGNAL_END, &action, NULL);
    return job_start(&analysis->job, analyse_in_child, &check);
}

static void start(struct analysis *analysis, const struct watch *watch, const struct choice *choice)
{
    struct target *target = choice->target;
    const struct saved_leaks *last = target->analysis;
    if (choice->reason == INCIDENT_THRESHOLD) {
        target->passed_at = clock_monotonic();
        if (last && names_a_holder(last->leaks) && last->at + FRESH_ANALYSIS > clock_unix()) {
            report(watch, target, INCIDENT_THRESHOLD, g_ptr_array_new_with_free_func(g_free));
            return;
        }
    }
    *analysis = (struct analysis){.target = target,
                                  .reason = choice->reason,
                                  .wait = wait_for(choice),
                                  .began_at = clock_unix(),
                                  .is_confirming = target->confirm_at != 0};
    analysis->last_chance_rss = target->rss_bytes + target->keeper->room.bytes / 2;
    analysis->deadline = clock_monotonic() + analysis->wait + TIMEOUT;
    target->leak_rate = choice->rate ? choice->rate : target->growth.recent_rate;
    SCOPED(error) error = start_child(analysis, watch->options);
    if (error) {
        conclude(analysis, watch, error);
        return;
    }
    target->is_being_analysed = true;
    watch_event_of(watch, target->pid, target->title, "%s, at %s; analysing it for %s",
                   choice->reason == INCIDENT_THRESHOLD ? "is past the threshold"
                   : analysis->is_confirming            ? "may have a leak"
                                                        : "keeps growing",
                   figure_bytes(target->rss_bytes).text, figure_duration(analysis->wait).text);
}

void analysis_step(struct analysis *analysis, struct watch *watch)
{
    if (analysis->job.pid)
        collect(analysis, watch);
    struct choice choice = choose(watch);
    if (choice.target && !analysis->job.pid)
        start(analysis, watch, &choice);
    else if (choice.target && choice.reason == INCIDENT_THRESHOLD)
        hurry(analysis, choice.target);
}
