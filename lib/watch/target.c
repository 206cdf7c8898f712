#include "watch/target.h"

#include <string.h>

#include "base/log.h"
#include "recording/detach.h"
#include "recording/prune.h"
#include "recording/reading.h"
#include "recording/rss_log.h"
#include "watch/incidents.h"

/* Beyond these numbers of targets, the intervals and the duty stretch to keep the cost level. */
#define POLL_INTERVAL MILLISECONDS(250)
#define LOOK_INTERVAL SECONDS(2)
#define TARGETS_AT_FULL_PACE 24
#define CHECKPOINT_DUTY 4000
#define TARGETS_AT_FULL_DUTY 16

#define MIN_POLL_INTERVAL MILLISECONDS(20) /* in a spike */
#define CHECKPOINT_INTERVAL SECONDS(60)
/* About what a checkpoint costs, before there has been one. */
#define NANOSECONDS_PER_MEBIBYTE 100000
#define PRUNE_RETRY SECONDS(60)
#define PRUNE_RETRY_AFTER_FAILURE SECONDS(3600)

/* The arguments of gain_of(), for the growth that is worth a checkpoint, a peak and an analysis. */
#define MIN_GAIN MEBIBYTES(8)
#define PART_BETWEEN_CHECKPOINTS 4 /* so that a death finds a recent one */
#define PART_FOR_A_PEAK 2
#define PART_OF_ROOM 2
#define PART_IN_WARM_UP 2
#define PART_AFTER_WARM_UP 5
#define PART_OF_ROOM_FOR_ANALYSIS 3
#define WARM_UP_TIME SECONDS(600)

/* A process that fails sooner than this is taken for a script, and its end is no incident. */
#define MIN_LIFE_OF_SERVICE SECONDS(60)
#define STATUS_OF_SIGNAL 128 /* a program that traps signal N usually exits with this plus N */
#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12

/* Every runtime names a container's control group after its id. */
static char *container_of(pid_t pid)
{
    g_autofree char *groups = process_file(pid, "cgroup");
    for (const char *at = groups; at && *at;) {
        size_t length = strspn(at, "0123456789abcdef");
        if (length == CONTAINER_ID_LENGTH)
            return g_strndup(at, SHORT_ID_LENGTH);
        at += MAX(length, 1);
    }
    return NULL;
}

static uint64_t stretched(uint64_t interval, const struct watch *watch, unsigned at_full_pace)
{
    return interval * MAX(watch->targets->len, at_full_pace) / at_full_pace;
}

/* All targets are due at the same moments, since waking up costs as much as several polls. */
static uint64_t next_multiple(uint64_t now, uint64_t interval)
{
    return (now / interval + 1) * interval;
}

static void inherit_from_family(const struct watch *watch, struct target *target)
{
    for (guint i = 0; i < watch->targets->len; i++) {
        const struct target *other = watch->targets->pdata[i];
        if (other->family != target->family)
            continue;
        target->back_off = other->back_off;
        target->highest_spike = other->highest_spike;
    }
}

struct target *target_create(const struct watch *watch, struct keeper *keeper, bool is_named)
{
    struct recording *recording = keeper->recording;
    const struct process *process = keeper->live->process;
    struct target *target = g_new0(struct target, 1);
    target->keeper = keeper;
    target->pid = recording->pid;
    target->is_named = is_named;
    target->title = g_strdup(keeper->latest ? process_profile_title(keeper->latest) : "");
    target->analysis = saved_leaks_read(recording->id);
    g_autoptr(GArray) earlier = rss_log_load(recording->id);
    if (earlier && earlier->len) {
        target->first_rss_bytes = g_array_index(earlier, struct rss_point, 0).rss_bytes;
        target->rss_bytes = g_array_index(earlier, struct rss_point, earlier->len - 1).rss_bytes;
    }
    if (process) {
        target->container = container_of(target->pid);
        target->family = g_bytes_hash(process->auxv);
        target->rss_when_saved = target->rss_bytes = process_resident_bytes(target->pid);
        target->first_rss_bytes =
            target->first_rss_bytes ? target->first_rss_bytes : target->rss_bytes;
        target->spike.buffers_peak = UINT64_MAX;
        inherit_from_family(watch, target);
        /* One that is taken over has much to count, and no count yet. */
        uint64_t cost = keeper->latest && keeper->latest->timeline->len
                            ? 0
                            : (target->rss_bytes >> 20) * NANOSECONDS_PER_MEBIBYTE;
        keeper->next_checkpoint =
            clock_monotonic() + cost * stretched(CHECKPOINT_DUTY, watch, TARGETS_AT_FULL_DUTY);
    }
    struct process_status own = {0};
    process_status(PID_SELF, &own);
    recording->keeper = getpid();
    recording->keeper_started = own.started;
    recording->watch_fd = keeper->shared_fd;
    log_if_error(store_save(recording), "naming the watch as the keeper");
    return target;
}

void target_destroy(struct target *target)
{
    for (size_t i = 0; i < G_N_ELEMENTS(target->due); i++)
        g_clear_pointer(&target->due[i].keys, g_ptr_array_unref);
    g_clear_pointer(&target->suspects, g_ptr_array_unref);
    g_clear_pointer(&target->analysis, saved_leaks_destroy);
    spike_clear(&target->spike);
    keeper_destroy(target->keeper);
    g_free(target->title);
    g_free(target->container);
    g_free(target);
}

/* A gain of 1/`part` of the earlier RSS, but at most 1/`part_of_room` of the room. */
static uint64_t gain_of(const struct target *target, uint64_t part, uint64_t part_of_room)
{
    const struct room *room = &target->keeper->room;
    uint64_t gain = target->rss_bytes / (part + 1);
    return MAX(room->limit ? MIN(gain, room->bytes / part_of_room) : gain, MIN_GAIN);
}

uint64_t target_significant_gain(const struct target *target)
{
    bool is_young = clock_since_boot() < target->keeper->recording->started + WARM_UP_TIME;
    return gain_of(target, is_young ? PART_IN_WARM_UP : PART_AFTER_WARM_UP,
                   PART_OF_ROOM_FOR_ANALYSIS);
}

static void checkpoint_if_due(struct target *target, uint64_t seen, uint64_t now)
{
    bool has_grown =
        target->rss_bytes >=
        target->rss_when_saved + gain_of(target, PART_BETWEEN_CHECKPOINTS, PART_OF_ROOM);
    bool is_due = now >= target->keeper->next_checkpoint && seen != target->seen_when_saved;
    if (!is_due && !has_grown)
        return;
    keeper_checkpoint(target->keeper);
    target->seen_when_saved = seen;
    target->rss_when_saved =
        is_due ? target->rss_bytes : MAX(target->rss_when_saved, target->rss_bytes);
}

static void prune_if_due(const struct watch *watch, struct target *target,
                         const struct agent_shared *header, uint64_t now)
{
    struct live *live = target->keeper->live;
    if (now < target->next_prune || target->spike.is_rising || target->is_being_analysed ||
        incidents_are_due(target) || !recording_needs_pruning(live, header, target->pruned_size) ||
        !succeeded(process_lock(live->process, 0)))
        return;
    SCOPED(error) error = recording_prune(live, &target->pruned_size);
    process_unlock(live->process);
    if (!error) {
        /* A death would otherwise find a census whose rows have gone. */
        keeper_checkpoint(target->keeper);
    } else if (error->kind == ERROR_AGAIN || error->kind == ERROR_GONE) {
        target->next_prune = now + PRUNE_RETRY;
    } else {
        watch_event_of(watch, target->pid, target->title, "keeps its old sites for now, since %s",
                       error->message);
        target->next_prune = now + PRUNE_RETRY_AFTER_FAILURE;
    }
}

static void note_spike(struct watch *watch, struct target *target)
{
    const struct spike *spike = &target->spike;
    if (target->analysis && spike_is_leak(spike, target->analysis->leaks))
        return;
    bool is_record = spike->top.rss_bytes > target->highest_spike + target->highest_spike / 4;
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *relative = watch->targets->pdata[i];
        if (relative->family == target->family)
            relative->highest_spike = MAX(relative->highest_spike, spike->top.rss_bytes);
    }
    incidents_add_spike(watch, target, is_record);
}

static void look(struct watch *watch, struct target *target, struct rss_point reading, uint64_t now)
{
    struct keeper *keeper = target->keeper;
    /* A look reads the room and the title each time, so the keeper need not pace those itself. */
    keeper->pace = (struct keeper_pace){.checkpoint_duty =
                                            stretched(CHECKPOINT_DUTY, watch, TARGETS_AT_FULL_DUTY),
                                        .checkpoint_interval = CHECKPOINT_INTERVAL};
    keeper_look(keeper);
    target->next_look = next_multiple(now, stretched(LOOK_INTERVAL, watch, TARGETS_AT_FULL_PACE));
    peak_watch_set_min_gain(keeper->peaks, gain_of(target, PART_FOR_A_PEAK, PART_OF_ROOM));
    if (keeper->latest && !g_str_equal(target->title, process_profile_title(keeper->latest))) {
        g_free(target->title);
        target->title = g_strdup(process_profile_title(keeper->latest));
    }
    struct agent_shared header;
    if (!succeeded(tables_read_header(&keeper->live->source, &header)))
        return;
    if (spike_find_missed(&target->spike, &header, reading))
        note_spike(watch, target);
    prune_if_due(watch, target, &header, now);
    checkpoint_if_due(target, tables_seen(&header), now);
}

/* Returns false if the recording has ended. */
static bool poll_target(struct watch *watch, struct target *target, uint64_t now)
{
    uint64_t wanted = keeper_poll_peak(target->keeper);
    if (!wanted)
        return false;
    struct rss_point reading = peak_watch_rss(target->keeper->peaks);
    target->rss_bytes = reading.rss_bytes;
    growth_add(&target->growth, reading, target_significant_gain(target));
    if (spike_add(&target->spike, target->keeper, reading))
        note_spike(watch, target);
    if (now >= target->next_look)
        look(watch, target, reading, now);
    target->next_poll = next_multiple(
        now, target->spike.is_rising ? MAX(wanted, MIN_POLL_INTERVAL)
                                     : stretched(POLL_INTERVAL, watch, TARGETS_AT_FULL_PACE));
    return true;
}

/* A server ends and recycles its workers with these. */
static bool is_request_to_end(uint32_t signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGQUIT || signal == SIGHUP ||
           signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGPIPE;
}

static bool is_death(const struct target *target)
{
    const struct keeper *keeper = target->keeper;
    const struct ending *ending = &keeper->ending;
    bool is_service = target->is_named || !keeper->process ||
                      clock_since_boot() >= keeper->recording->started + MIN_LIFE_OF_SERVICE;
    switch (ending->by) {
    case ENDED_BY_OOM_KILL:
        return true;
    case ENDED_BY_SIGNAL:
        return !is_request_to_end(ending->signal);
    case ENDED_BY_EXIT:
        return is_service && ending->exit_status &&
               !is_request_to_end(ending->exit_status - STATUS_OF_SIGNAL);
    case ENDED_BY_UNKNOWN:
        return is_service;
    default:
        return false;
    }
}

/* After somebody else's detach. The profile stays, since they were told where it is. */
static void let_go(const struct watch *watch, struct target *target)
{
    uint64_t id = target->keeper->recording->id;
    target->was_detached = true;
    log_if_error(keeper_save_end(target->keeper), "saving what was detached");
    store_remove_incident_notes(id);
    SCOPED(recording) recording = store_load(id);
    if (recording) {
        recording->keeper = 0;
        log_if_error(store_save(recording), "giving the recording up");
    }
    watch_event_of(
        watch, target->pid, target->title,
        "was detached by somebody, and is left alone until a recording of theirs has ended");
}

/* The process can end between a detach and the next poll. */
static bool was_saved_as_detached(uint64_t id)
{
    SCOPED(recording) recording = store_load(id);
    SCOPED(process_profile) saved = recording ? recording_saved_outline(recording) : NULL;
    return saved && saved->state == STATE_DETACHED;
}

static void end(struct watch *watch, struct target *target)
{
    struct keeper *keeper = target->keeper;
    target->has_ended = true;
    keeper_note_end(keeper);
    if (live_state(keeper->live) == LIVE_CLOSED || was_saved_as_detached(keeper->recording->id)) {
        let_go(watch, target);
        return;
    }
    if (is_death(target))
        incidents_add(target, INCIDENT_DEATH, NULL);
    else
        watch_event_of(watch, target->pid, target->title, "%s",
                       keeper->ending.by == ENDED_BY_EXEC ? "has become another program"
                                                          : "has ended");
}

bool target_is_finished(const struct target *target)
{
    return target->has_ended && !target->is_being_analysed && !incidents_are_due(target);
}

uint64_t target_step(struct watch *watch, struct target *target, bool may_have_ended)
{
    uint64_t now = clock_monotonic();
    if (!target->has_ended && (may_have_ended || now >= target->next_poll) &&
        (!target->keeper->peaks || !poll_target(watch, target, now)))
        end(watch, target);
    incidents_write_due(watch, target);
    if (target_is_finished(target) && !target->was_detached &&
        !target->due[INCIDENT_DEATH].failures)
        store_remove_with_profile(target->keeper->recording);
    return target->has_ended ? now + POLL_INTERVAL : target->next_poll;
}

struct error *target_detach(struct target *target)
{
    const struct recording *recording = target->keeper->recording;
    SCOPED(error) error = recording_detach_by_id(target->pid, recording->id);
    if (error && error->kind != ERROR_GONE)
        return g_steal_pointer(&error);
    store_remove_with_profile(recording);
    return NULL;
}

struct target *targets_find(const struct watch *watch, pid_t pid)
{
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *target = watch->targets->pdata[i];
        if (target->pid == pid && !target->has_ended)
            return target;
    }
    return NULL;
}
