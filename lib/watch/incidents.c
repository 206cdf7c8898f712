#include "watch/incidents.h"

#include <inttypes.h>

#include "base/log.h"
#include "profile/profile_file.h"
#include "watch/folder.h"
#include "watch/job.h"

#define MAX_FAILURES 8
#define FIRST_RETRY MILLISECONDS(500)
/* Spikes that set no record get one incident in this time, after a burst of about ten. */
#define SPIKE_INTERVAL SECONDS(300)
#define SPIKES_AT_ONCE 10

struct writing {
    const struct watch_options *options;
    const struct target *target;
    const struct due_incident *due;
    const char *profile_path;
};

void incidents_add(struct target *target, enum incident_reason reason, GPtrArray *keys)
{
    const struct room *room = &target->keeper->room;
    struct due_incident *due = &target->due[reason];
    g_clear_pointer(&due->keys, g_ptr_array_unref);
    *due = (struct due_incident){.facts = {.reason = reason,
                                           .at = clock_unix(),
                                           .container = target->container,
                                           .rss_bytes = target->rss_bytes,
                                           .rss_before = target->first_rss_bytes,
                                           .limit_bytes = room->is_group_limit ? room->limit : 0,
                                           .room_bytes = room->bytes,
                                           .exit_status = target->keeper->ending.exit_status},
                                 .keys = keys ? keys : g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *note = store_path(target->keeper->recording->id, STORE_OOM);
    due->facts.was_short_of_memory = access(note, F_OK) == 0;
    /* A watch can be killed between writing a death and removing its recording. */
    if (reason == INCIDENT_DEATH)
        g_ptr_array_add(due->keys,
                        g_strdup_printf("death %" PRIx64, target->keeper->recording->id));
}

void incidents_add_spike(struct watch *watch, struct target *target, bool is_record)
{
    struct spike *spike = &target->spike;
    uint64_t now = clock_monotonic();
    if (!is_record && watch->spikes_paid_until > now + SPIKES_AT_ONCE * SPIKE_INTERVAL) {
        log_debug("no incident for the spike of process %d to %" PRIu64
                  " MiB, after so many others",
                  target->pid, spike->top.rss_bytes >> 20);
        return;
    }
    watch->spikes_paid_until =
        MIN(MAX(watch->spikes_paid_until, now), now + SPIKES_AT_ONCE * SPIKE_INTERVAL) +
        SPIKE_INTERVAL;
    SCOPED(error) error = spike_save(spike, target->keeper);
    if (error) {
        watch_event_of(watch, target->pid, target->title,
                       "spiked, but its peak could not be saved: %s", error->message);
        return;
    }
    incidents_add(target, INCIDENT_SPIKE, NULL);
    struct incident *facts = &target->due[INCIDENT_SPIKE].facts;
    facts->at -= clock_since_boot() - spike->top.at;
    facts->rss_bytes = spike->top.rss_bytes;
    facts->rss_before = spike->base.rss_bytes;
}

bool incidents_are_due(const struct target *target)
{
    for (size_t i = 0; i < G_N_ELEMENTS(target->due); i++) {
        if (target->due[i].keys)
            return true;
    }
    return false;
}

static struct error *write_in_child(const void *context, struct job_result *result)
{
    const struct writing *writing = context;
    const struct saved_leaks *analysis = writing->target->analysis;
    SCOPED(profile) profile = NULL;
    TRY(profile_load(writing->profile_path, &profile));
    struct incident incident = writing->due->facts;
    incident.profile = profile;
    if (analysis) {
        incident.leaks = analysis->leaks;
        incident.leak_warnings = analysis->warnings;
        incident.analysed_at = analysis->at;
    }
    g_autofree char *path = NULL;
    TRY(folder_add(writing->options->folder, &incident, writing->due->keys,
                   writing->options->keep_bytes, &path));
    g_autofree char *summary = incident_summary(&incident);
    result->text = g_strdup_printf(
        "%.2000s See %s%s", summary, path,
        g_str_has_suffix(path, INCIDENT_PAGE) ? "" : "; --keep leaves no room for its page");
    return NULL;
}

static struct error *write_incident(struct watch *watch, struct target *target,
                                    const struct due_incident *due)
{
    struct keeper *keeper = target->keeper;
    enum incident_reason reason = due->facts.reason;
    if (reason == INCIDENT_DEATH && folder_has_keys(watch->options->folder, due->keys))
        return NULL;
    g_autofree char *of_spike = store_path(keeper->recording->id, STORE_SPIKE);
    if (reason == INCIDENT_DEATH)
        TRY(keeper_save_end(keeper));
    else if (reason != INCIDENT_SPIKE && !target->has_ended)
        keeper_checkpoint(keeper);
    struct writing writing = {watch->options, target, due,
                              reason == INCIDENT_SPIKE ? of_spike : keeper->recording->output};
    struct job job;
    SCOPED_JOB_RESULT result = {.fd = -1};
    TRY(job_start(&job, write_in_child, &writing));
    TRY(job_finish(&job, &result));
    if (reason == INCIDENT_SPIKE)
        unlink(of_spike);
    watch->incidents[reason]++;
    watch_event_of(watch, target->pid, target->title, "%s", result.text);
    return NULL;
}

static void note_failure(const struct watch *watch, const struct target *target,
                         struct due_incident *due, const struct error *error)
{
    const char *reason = incident_reason_names[due->facts.reason];
    due->retry_at = clock_monotonic() + (FIRST_RETRY << due->failures++);
    log_debug("writing the %s incident of process %d: %s", reason, target->pid, error->message);
    if (due->failures == 1)
        watch_event_of(watch, target->pid, target->title,
                       "has a %s incident that cannot be written yet: %s", reason, error->message);
    if (due->failures < MAX_FAILURES)
        return;
    g_clear_pointer(&due->keys, g_ptr_array_unref);
    watch_event_of(watch, target->pid, target->title, "has a %s incident that %s: %s", reason,
                   due->facts.reason == INCIDENT_DEATH ? "is left for the next start of the watch"
                                                       : "was given up",
                   error->message);
}

void incidents_write_due(struct watch *watch, struct target *target)
{
    for (size_t i = 0; i < G_N_ELEMENTS(target->due); i++) {
        struct due_incident *due = &target->due[i];
        /* An analysis that a death has cut short still tells what it had found. */
        if (!due->keys || clock_monotonic() < due->retry_at ||
            (i == INCIDENT_DEATH && target->is_being_analysed))
            continue;
        SCOPED(error) error = target->was_detached ? NULL : write_incident(watch, target, due);
        if (error) {
            note_failure(watch, target, due, error);
            continue;
        }
        g_clear_pointer(&due->keys, g_ptr_array_unref);
        due->failures = 0;
    }
}
