#include "watch/spike.h"

#include "base/numbers.h"
#include "recording/reading.h"

#define MIN_RISE MEBIBYTES(32)
/* A spike's base is the lowest RSS in this period and the one before it. */
#define PERIOD SECONDS(5)
/* A spike ends when the RSS falls by 1/3 of its height, or gains under 1/64 of it in this time. */
#define PLATEAU SECONDS(3)
#define PART_THAT_PROLONGS 64
#define PART_THAT_FALLS 3
/* Objects are counted each time the RSS gains 1/3 of the height, or 1/16 once it is level. */
#define PART_BETWEEN_COUNTS 3
#define PART_FOR_LAST_COUNT 16
/* A young process boots and warms up. Unless it gives the memory back, a spike must be steeper. */
#define YOUNG_AGE SECONDS(120)
#define BOOT_BYTES_A_SECOND MEBIBYTES(64)
#define WARM_UP_BYTES_A_SECOND MEBIBYTES(16)
/* The boot is over once the RSS has gained no more than LEVEL_BYTES for this long. */
#define LEVEL_TIME SECONDS(1)
#define LEVEL_BYTES MEBIBYTES(1)
/* A leak explains a rise if its rate gives this part of it. Leaks come in bursts too. */
#define PART_OF_SPIKE 20

void spike_clear(struct spike *spike)
{
    g_clear_pointer(&spike->peak, peak_destroy);
}

static uint64_t height(const struct spike *spike)
{
    return spike->top.rss_bytes - spike->base.rss_bytes;
}

static uint64_t needed_rise(uint64_t base)
{
    return MAX(base / 2, MIN_RISE);
}

static void start_afresh(struct spike *spike, struct rss_point reading)
{
    spike->lows[0] = spike->lows[1] = spike->level = reading;
    spike->period_began = reading.at;
    spike->is_rising = false;
}

static void note_calm(struct spike *spike, struct rss_point reading)
{
    if (reading.at >= spike->period_began + PERIOD) {
        spike->lows[0] = spike->lows[1];
        spike->lows[1] = reading;
        spike->period_began = reading.at;
    }
    /* The base is the last moment at about the lowest level. */
    for (size_t i = 0; i < G_N_ELEMENTS(spike->lows); i++) {
        struct rss_point *low = &spike->lows[i];
        if (reading.rss_bytes <= low->rss_bytes + LEVEL_BYTES)
            *low = (struct rss_point){reading.at, MIN(low->rss_bytes, reading.rss_bytes)};
    }
    if (reading.rss_bytes > spike->level.rss_bytes + LEVEL_BYTES)
        spike->level = reading;
    spike->has_been_level |= reading.at >= spike->level.at + LEVEL_TIME;
}

static void begin(struct spike *spike, struct rss_point base, struct rss_point top)
{
    spike_clear(spike);
    spike->base = base;
    spike->top = top;
    spike->last_rise = top.at;
    spike->counted_at = base.at;
    spike->counted_rss = base.rss_bytes;
}

/* Uses the latest census for the spike's peak, even one that the peak watch made for itself. */
static void take_count(struct spike *spike, const struct live *live)
{
    if (!live->census || live->census->taken_since_boot <= spike->counted_at)
        return;
    spike->counted_at = live->census->taken_since_boot;
    spike->counted_rss = MAX(spike->counted_rss, live->rss_bytes);
    SCOPED(allocations) now = allocations_read(&live->source);
    SCOPED(peak) peak = now ? peak_of_census(live->census, now) : NULL;
    if (!peak || peak_bytes(peak) <= peak_bytes(spike->peak))
        return;
    peak->facts.rss_bytes = live->rss_bytes;
    spike_clear(spike);
    spike->peak = g_steal_pointer(&peak);
}

static void count_if_due(struct spike *spike, struct keeper *keeper, struct rss_point reading)
{
    take_count(spike, keeper->live);
    uint64_t part = spike->last_rise == reading.at ? PART_BETWEEN_COUNTS : PART_FOR_LAST_COUNT;
    if (reading.rss_bytes < spike->counted_rss + height(spike) / part ||
        !peak_watch_spend(keeper->peaks, keeper->checkpoint_cost))
        return;
    spike->counted_rss = reading.rss_bytes;
    peak_watch_count(keeper->peaks);
    take_count(spike, keeper->live);
}

static bool is_part_of_start(const struct spike *spike, uint64_t started)
{
    double seconds = (double)(spike->last_rise - spike->base.at) / SECONDS(1);
    double usual_rate = spike->has_been_level ? WARM_UP_BYTES_A_SECOND : BOOT_BYTES_A_SECOND;
    return !spike->has_fallen && spike->base.at < started + YOUNG_AGE &&
           (double)height(spike) < usual_rate * seconds;
}

bool spike_add(struct spike *spike, struct keeper *keeper, struct rss_point reading)
{
    if (!spike->period_began)
        start_afresh(spike, reading);
    if (!spike->is_rising) {
        note_calm(spike, reading);
        struct rss_point base = spike->lows[spike->lows[1].rss_bytes <= spike->lows[0].rss_bytes];
        if (reading.rss_bytes < base.rss_bytes + needed_rise(base.rss_bytes))
            return false;
        begin(spike, base, reading);
        spike->level = reading;
        spike->is_rising = true;
    }
    if (reading.rss_bytes > spike->top.rss_bytes)
        spike->top = reading;
    if (reading.rss_bytes >= spike->level.rss_bytes + height(spike) / PART_THAT_PROLONGS) {
        spike->level = reading;
        spike->last_rise = reading.at;
    }
    spike->has_fallen = reading.rss_bytes + height(spike) / PART_THAT_FALLS <= spike->top.rss_bytes;
    if (!spike->has_fallen && reading.at < spike->last_rise + PLATEAU) {
        count_if_due(spike, keeper, reading);
        return false;
    }
    start_afresh(spike, reading);
    /* The agent has seen this spike too, and spike_find_missed() must not report it again. */
    spike->buffers_peak = UINT64_MAX;
    return !is_part_of_start(spike, keeper->recording->started);
}

bool spike_find_missed(struct spike *spike, const struct agent_shared *header,
                       struct rss_point reading)
{
    uint64_t before = spike->buffers_peak, peak = header->buffers.peak;
    uint64_t freed = rise(header->buffers.live, peak), needed = needed_rise(reading.rss_bytes);
    spike->buffers_peak = peak;
    if (spike->is_rising || rise(before, peak) < needed || freed < needed)
        return false;
    uint64_t ago = rise(header->buffers.peak_at, clock_unix());
    uint64_t at = rise(ago, reading.at);
    /* The RSS was not read at the top, and buffers need not be resident. */
    begin(spike, (struct rss_point){rise(SECONDS(1), at), reading.rss_bytes},
          (struct rss_point){at, 0});
    spike->has_fallen = true;
    return true;
}

struct error *spike_save(struct spike *spike, struct keeper *keeper)
{
    struct live *live = keeper->live;
    SCOPED(process_profile) profile = NULL;
    live->peak_since = spike->base.at;
    live->lower_peak = spike->peak;
    SCOPED(error) error = recording_profile(live, keeper->latest, &profile);
    live->peak_since = 0;
    live->lower_peak = NULL;
    spike_clear(spike);
    if (error)
        return g_steal_pointer(&error);
    struct recording elsewhere = *keeper->recording;
    g_autofree char *path = store_path(elsewhere.id, STORE_SPIKE);
    elsewhere.output = path;
    return recording_save_checkpoint(&elsewhere, profile);
}

bool spike_is_leak(const struct spike *spike, const struct leaks *leaks)
{
    double per_hour = 0;
    for (guint i = 0; i < leaks->significant; i++)
        per_hour += (double)leak_at(leaks, i)->bytes_per_hour;
    double hours = (double)rise(spike->base.at, spike->top.at) / SECONDS(3600);
    return !spike->has_fallen && per_hour > 0 &&
           per_hour * hours * PART_OF_SPIKE >=
               (double)rise(spike->base.rss_bytes, spike->top.rss_bytes);
}
