#include "views/top/feed.h"

#include "analysis/warnings.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/sentences.h"
#include "process/tree.h"
#include "recording/live.h"
#include "recording/reading.h"

#define DEFAULT_INTERVAL SECONDS(1)
/* A rate takes two readings, so the second comes early. */
#define FIRST_INTERVAL MILLISECONDS(300)
/* Unless it is given an interval, reading uses at most one part in this many of a CPU. */
#define READING_DUTY 10

static uint64_t rss_of(const struct profile *profile)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (process->state == STATE_ATTACHED)
            bytes += process_resident_bytes(process->pid);
    }
    return bytes;
}

enum feed_state feed_current_state(const struct feed *feed)
{
    const struct borrowed *borrowed = feed->borrowed;
    SCOPED(live) live = NULL;
    SCOPED(error) error = live_find(borrowed->process, &live);
    if (!process_is_same_program(borrowed->process))
        return FEED_EXITED;
    bool ours = live && live->source.id == borrowed->id && live_state(live) == LIVE_RECORDING;
    return error || ours ? FEED_LIVE : FEED_DETACHED;
}

static void warn_of_unrecorded_children(struct feed *feed)
{
    SCOPED(recording) recording = store_load(feed->borrowed->id);
    if (feed->state != FEED_LIVE || !recording || recording->options.children)
        return;
    g_autoptr(GArray) children = process_forked_children(feed->borrowed->process);
    if (children->len > 0)
        sentences_add(feed->warnings,
                      "these figures leave out %u forked child%s; record with "
                      "--children to include them",
                      children->len, children->len == 1 ? "" : "ren");
}

static void accept_reading(struct feed *feed, struct profile *profile, GPtrArray *notices)
{
    history_add(feed->history, profile, rss_of(profile));
    g_ptr_array_unref(feed->warnings);
    feed->warnings = report_warnings(profile);
    g_ptr_array_extend_and_steal(feed->warnings, notices);
    warn_of_unrecorded_children(feed);
}

/* Whether the profile is this recording's final one. The pid may have a newer recording by now. */
static bool is_its_end(const struct history *history, const struct profile *profile)
{
    const struct process_profile *before = history->profile->processes->pdata[0];
    const struct process_profile *now = profile->processes->pdata[0];
    return now->state != STATE_ATTACHED && now->started_at == before->started_at;
}

static struct error *take_last_reading(struct feed *feed)
{
    pid_t pid = feed->borrowed->process->pid;
    if (!feed->history->profile)
        return error_create("the recording of process %d ended before it could be read", pid);
    SCOPED(profile) profile = NULL;
    g_autoptr(GPtrArray) notices = sentences_create();
    if (!log_if_error(recording_read(pid, NULL, &profile, notices),
                      "reading the ended recording") ||
        !is_its_end(feed->history, profile))
        return error_create("they are from the last reading before the recording ended");
    accept_reading(feed, g_steal_pointer(&profile), g_steal_pointer(&notices));
    return NULL;
}

static struct error *take_reading(struct feed *feed)
{
    SCOPED(profile) profile = NULL;
    g_autoptr(GPtrArray) notices = sentences_create();
    SCOPED(error) error = recording_read(feed->borrowed->process->pid, NULL, &profile, notices);
    feed->state = feed_current_state(feed);
    /* The recording may have ended just after that reading, so read its final counts. */
    if (feed->state != FEED_LIVE)
        return take_last_reading(feed);
    if (!error)
        accept_reading(feed, g_steal_pointer(&profile), g_steal_pointer(&notices));
    return g_steal_pointer(&error);
}

static struct error *read_and_plan(struct feed *feed)
{
    uint64_t began = clock_monotonic();
    uint64_t cpu_before = clock_cpu_used();
    struct error *error = take_reading(feed);
    uint64_t affordable = (clock_cpu_used() - cpu_before) * READING_DUTY;
    feed->interval =
        feed->fixed_interval ? feed->fixed_interval : MAX(DEFAULT_INTERVAL, affordable);
    feed->due = began + feed->interval;
    if (feed->history->points->len == 1)
        feed->due = MIN(feed->due, clock_monotonic() + FIRST_INTERVAL);
    return error;
}

struct error *feed_create(const struct borrowed *borrowed, uint64_t interval, struct feed **result)
{
    SCOPED(feed) feed = g_new0(struct feed, 1);
    feed->history = history_create();
    feed->warnings = sentences_create();
    feed->borrowed = borrowed;
    feed->fixed_interval = interval;
    TRY(read_and_plan(feed));
    *result = g_steal_pointer(&feed);
    return NULL;
}

void feed_destroy(struct feed *feed)
{
    g_ptr_array_unref(feed->warnings);
    history_destroy(feed->history);
    g_free(feed);
}

void feed_read(struct feed *feed)
{
    SCOPED(error) error = read_and_plan(feed);
    if (!error)
        return;
    g_ptr_array_set_size(feed->warnings, 0);
    sentences_add(feed->warnings, "these figures are out of date: %s", error->message);
}
