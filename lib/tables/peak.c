#include "tables/peak.h"

#include "base/log.h"
#include "base/numbers.h"
#include "tables/buffers.h"
#include "tables/rows.h"

/* A site makes garbage if it has made this many times the objects that it retains, */
#define GARBAGE_TURNOVER 4
/* and no more than one part in this many of its bytes has outlived a collection. */
#define GARBAGE_SURVIVAL 10
/* An estimate gives even a site that has kept nothing so far one part in this many. */
#define MAX_RATE_FACTOR 1024.0
/* Long after a census, a site is not believed to keep much more of its bytes than before. */
#define MAX_STALE_RATE_FACTOR 2.0
#define BISECTIONS 24
/* An estimate stands only if it is above every count by one part in this many. */
#define ESTIMATE_MARGIN 16

struct allocated_row {
    uint32_t site;
    uint32_t weight; /* 0 in a row of another window */
    uint32_t class_name;
    bool is_exact;
    uint64_t objects;
    uint64_t bytes;
    uint64_t buffers_at_peak;
};

struct allocations {
    struct agent_window window;
    struct buffers_peak buffers;
    uint64_t sampled_at_peak; /* the part of the buffers' peak that samples stand for */
    uint32_t sample;
    uint32_t site_count;
    uint32_t row_count;
    struct allocated_row *rows;
    struct buffers_copy tallies; /* only while the rows are read */
};

static void take_row(void *context, uint32_t index, const struct agent_row *row,
                     struct row_sums sums)
{
    struct allocations *allocations = context;
    struct row_bytes bytes = buffers_of_row(&allocations->tallies, index, row, sums);
    allocations->rows[index] =
        (struct allocated_row){.site = row->site < allocations->site_count ? row->site : 0,
                               .weight = row_weight(row, allocations->sample),
                               .class_name = row->class_name,
                               .is_exact = row->is_exact,
                               .objects = sums.allocated,
                               .bytes = bytes.allocated,
                               .buffers_at_peak = bytes.at_peak};
    allocations->sampled_at_peak += MIN(bytes.at_peak, bytes.sampled);
}

static struct error *read_allocations(const struct table_source *source,
                                      struct allocations *allocations)
{
    struct agent_shared header;
    struct agent_geometry geometry = tables_geometry(source);
    TRY(tables_read_header(source, &header));
    if (header.used[TABLE_ROWS] >= geometry.tables[TABLE_ROWS].capacity ||
        header.used[TABLE_FRAMES] >= geometry.tables[TABLE_FRAMES].capacity)
        return tables_damaged_error();
    allocations->window = header.window;
    allocations->buffers = buffers_peak(&header);
    allocations->sample = header.session.sample;
    allocations->site_count = header.used[TABLE_FRAMES] + 1;
    allocations->row_count = header.used[TABLE_ROWS] + 1;
    allocations->rows = g_new0(struct allocated_row, allocations->row_count);
    allocations->rows[0].weight = allocations->sample;
    TRY(buffers_read(source, &allocations->tallies));
    return rows_visit(source, &header, take_row, allocations);
}

struct allocations *allocations_read(const struct table_source *source)
{
    SCOPED(allocations) allocations = g_new0(struct allocations, 1);
    bool is_read = log_if_error(read_allocations(source, allocations), "reading rows for the peak");
    buffers_copy_clear(&allocations->tallies);
    return is_read ? g_steal_pointer(&allocations) : NULL;
}

void allocations_destroy(struct allocations *allocations)
{
    g_free(allocations->rows);
    g_free(allocations);
}

static struct peak *peak_create(const struct allocations *now, uint64_t since_boot)
{
    struct peak *peak = g_new0(struct peak, 1);
    peak->facts.epoch = now->window.epoch;
    peak->facts.since_boot = since_boot;
    peak->row_capacity = now->row_count;
    peak->rows = g_new0(uint64_t, peak->row_capacity);
    return peak;
}

void peak_destroy(struct peak *peak)
{
    g_free(peak->rows);
    g_free(peak);
}

bool peak_supersedes(const struct peak *peak, const struct peak *other)
{
    uint64_t bytes = peak_bytes(other);
    if (!other || peak->facts.is_estimate == other->facts.is_estimate)
        return !other || peak->facts.bytes > bytes;
    return peak->facts.is_estimate ? peak->facts.bytes > bytes + bytes / ESTIMATE_MARGIN
                                   : peak->facts.bytes >= bytes - bytes / ESTIMATE_MARGIN;
}

static void add_to_row(struct peak *peak, const struct allocations *now, uint32_t index,
                       uint64_t bytes)
{
    /* Pages that are never written take no memory. */
    if (bytes)
        peak->rows[index] += bytes;
    peak->facts.bytes += bytes * now->rows[index].weight;
}

/* A line's objects and its buffers are in several rows, so how long they live is judged by site. */
struct site_sums {
    double allocated, allocated_bytes;
    double retained, retained_bytes;
    double survivor_bytes;
    double peak_bytes;
};

static void add_to_sums(struct site_sums *sums, const struct allocated_row *row,
                        const struct row_count *count)
{
    double weight = row->weight;
    sums->allocated += weight * (double)row->objects;
    sums->allocated_bytes += weight * (double)row->bytes;
    sums->retained += weight * count->retained;
    sums->retained_bytes += weight * (double)count->bytes;
    sums->survivor_bytes += weight * (double)count->survivor_bytes;
}

static struct site_sums *sum_by_site(const struct census *census,
                                     const struct allocations *allocations)
{
    struct site_sums *sites = g_new0(struct site_sums, allocations->site_count);
    for (uint32_t i = 1; i < allocations->row_count; i++) {
        const struct allocated_row *row = &allocations->rows[i];
        struct row_count count = census_row(census, i);
        add_to_sums(&sites[row->site], row, &count);
    }
    return sites;
}

static bool dies_young(const struct site_sums *sums)
{
    return sums->retained > 0 && sums->allocated >= GARBAGE_TURNOVER * sums->retained &&
           sums->survivor_bytes * GARBAGE_SURVIVAL <= sums->retained_bytes;
}

/* A census says nothing of a larger spike at another time, unless the site often makes as much. */
static bool census_speaks_for(const struct site_sums *sums)
{
    return sums->allocated_bytes >= GARBAGE_TURNOVER * (sums->peak_bytes - sums->retained_bytes);
}

/*
 * Only a snapshot can tell that an object is dead. This counts those of a kind that dies young. One
 * that waits to be swept does not count for that alone, since it may have died after the peak.
 */
static uint64_t garbage_in(const struct peak *peak, const struct census *census,
                           const struct allocations *now)
{
    if (!census || !census->has_survivors)
        return 0;
    g_autofree struct site_sums *sites = sum_by_site(census, now);
    for (uint32_t i = 1; i < now->row_count; i++)
        sites[now->rows[i].site].peak_bytes += (double)peak->rows[i] * now->rows[i].weight;
    uint64_t garbage = 0;
    for (uint32_t i = 1; i < now->row_count; i++) {
        const struct allocated_row *row = &now->rows[i];
        const struct site_sums *site = &sites[row->site];
        struct row_count count = census_row(census, i);
        struct site_sums own = {0};
        add_to_sums(&own, row, &count);
        if (census_speaks_for(site) && (dies_young(&own) || dies_young(site)))
            garbage += rise(count.survivor_bytes, peak->rows[i]) * row->weight;
    }
    return garbage;
}

struct peak *peak_of_census(const struct census *census, const struct allocations *now)
{
    if (!census->has_bytes || !census_is_of(census, &now->window))
        return NULL;
    struct peak *peak = peak_create(now, census->taken_since_boot);
    for (uint32_t i = 0; i < now->row_count; i++)
        add_to_row(peak, now, i, census_row(census, i).bytes);
    peak->facts.garbage_bytes = garbage_in(peak, census, now);
    return peak;
}

struct grown_row {
    uint32_t index;
    uint32_t weight;
    uint64_t kind; /* its site and class, or 0 if it has no sampled objects */
    double objects;
    double bytes;
    double rate; /* the part of its bytes that its site had kept */
};

static double share_of(const struct grown_row *row, double factor)
{
    return row->bytes * MIN(row->rate * factor, 1.0);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct grown_row *a = left, *b = right;
    return COMPARE(a->kind, b->kind);
}

/* Small buffers are billed to the row without a stack, but the objects with one hold them too. */
static void spread_buffers(GArray *grown)
{
    g_array_sort(grown, compare_kinds);
    struct grown_row *rows = (void *)grown->data;
    for (guint first = 0, end = 0; first < grown->len; first = end) {
        double objects = 0, bytes = 0;
        for (; end < grown->len && rows[end].kind == rows[first].kind; end++) {
            objects += rows[end].objects;
            bytes += rows[end].bytes;
        }
        for (guint i = first; rows[first].kind && i < end; i++)
            rows[i].bytes = bytes * rows[i].objects / objects;
    }
}

/*
 * A census has a large buffer before the RSS does, so a guess can have it twice. But a row of such
 * buffers never held more than it was given, or than all the buffers at their peak.
 */
static uint64_t most_growth_of_exact_row(const struct peak_growth *growth, uint32_t index)
{
    const struct allocations *now = growth->now;
    const struct allocated_row *row = &now->rows[index];
    uint64_t most = now->buffers.bytes + row->objects * USUAL_SLOT_SIZE;
    most = now->buffers.is_partial ? row->bytes : MIN(row->bytes, most);
    return rise(census_row(growth->census, index).bytes, most);
}

static GArray *find_grown_rows(const struct peak_growth *growth)
{
    const struct allocations *before = growth->before, *now = growth->now;
    g_autofree struct site_sums *sites = sum_by_site(growth->census, before);
    GArray *grown = g_array_new(FALSE, FALSE, sizeof(struct grown_row));
    for (uint32_t i = 1; i < now->row_count; i++) {
        const struct allocated_row *row = &now->rows[i];
        struct allocated_row earlier =
            i < before->row_count ? before->rows[i] : (struct allocated_row){0};
        if (row->bytes <= earlier.bytes)
            continue;
        struct grown_row entry = {.index = i,
                                  .weight = row->weight,
                                  .bytes = (double)(row->bytes - earlier.bytes),
                                  .rate = 1};
        if (row->is_exact) {
            entry.bytes = MIN(entry.bytes, (double)most_growth_of_exact_row(growth, i));
        } else if (row->objects > earlier.objects) {
            entry.kind = (uint64_t)row->site << 32 | row->class_name;
            entry.objects = (double)(row->objects - earlier.objects);
        }
        const struct site_sums *site = row->site < before->site_count ? &sites[row->site] : NULL;
        if (site && site->allocated_bytes > 0)
            entry.rate = MAX(site->retained_bytes / site->allocated_bytes, 1 / MAX_RATE_FACTOR);
        g_array_append_val(grown, entry);
    }
    spread_buffers(grown);
    return grown;
}

struct peak *peak_estimate(const struct peak_growth *growth)
{
    struct peak *peak = peak_of_census(growth->census, growth->now);
    if (!peak)
        return NULL;
    g_autoptr(GArray) grown = find_grown_rows(growth);
    const struct grown_row *rows = (const void *)grown->data;
    double low = 0, high = growth->census_is_fresh ? MAX_RATE_FACTOR : MAX_STALE_RATE_FACTOR;
    for (int step = 0; step < BISECTIONS; step++) {
        double factor = (low + high) / 2, sum = 0;
        for (guint i = 0; i < grown->len; i++)
            sum += share_of(&rows[i], factor) * rows[i].weight;
        *(sum > (double)growth->bytes ? &high : &low) = factor;
    }
    for (guint i = 0; i < grown->len; i++)
        add_to_row(peak, growth->now, rows[i].index, (uint64_t)share_of(&rows[i], low));
    peak->facts.is_estimate = true;
    return peak;
}

/* About twice the standard error of the samples that stand for small buffers. */
static uint64_t sampling_error(const struct allocations *now)
{
    uint64_t samples = now->sampled_at_peak / BUFFER_SAMPLE_INTERVAL;
    uint64_t root = now->sampled_at_peak ? 1ULL << g_bit_storage(samples) / 2 : 0;
    return 2 * root * BUFFER_SAMPLE_INTERVAL;
}

/* The slots of that moment are not known. It takes those that both counts have. */
static struct peak *peak_of_buffers(const struct allocations *now, const struct peak *counted,
                                    const struct census *census)
{
    struct peak *peak = peak_create(now, now->window.started_since_boot + now->buffers.at);
    uint64_t objects = 0;
    for (uint32_t i = 0; i < now->row_count; i++) {
        objects += now->rows[i].objects * now->rows[i].weight;
        uint64_t slots = census_row(census, i).slot_words * sizeof(VALUE);
        add_to_row(peak, now, i, now->rows[i].buffers_at_peak + MIN(slots, peak_row(counted, i)));
    }
    peak->facts.garbage_bytes = garbage_in(peak, census, now);
    uint64_t error = sampling_error(now) + (counted ? 0 : objects * USUAL_SLOT_SIZE);
    peak->facts.is_estimate = now->buffers.is_partial || error > peak->facts.bytes / 10;
    return peak;
}

/* A count bills each buffer to its object, with no samples, so it wins unless clearly lower. */
static bool buffers_win(const struct peak *buffers, const struct peak *other,
                        const struct allocations *now)
{
    uint64_t bytes = peak_bytes(other);
    if (other && other->facts.is_estimate)
        return buffers->facts.bytes >= bytes - bytes / ESTIMATE_MARGIN;
    return buffers->facts.bytes > bytes + bytes / 32 + sampling_error(now);
}

/* If the process is still near its peak, a snapshot shows how much of that is garbage. */
static void take_garbage_from_snapshot(struct peak *peak, const struct peak_sources *sources,
                                       uint64_t bytes_now, const struct allocations *now)
{
    if (bytes_now < peak->facts.bytes - peak->facts.bytes / 10)
        return;
    uint64_t garbage = 0;
    for (uint32_t i = 0; i < now->row_count; i++) {
        uint64_t held = census_row(sources->census, i).bytes;
        garbage += rise(census_row(sources->reachable, i).bytes, held) * now->rows[i].weight;
    }
    peak->facts.garbage_bytes = MIN(garbage, peak->facts.bytes);
}

static struct peak *peak_copy(const struct peak *peak)
{
    struct peak *copy = g_memdup2(peak, sizeof(*peak));
    copy->rows = g_new0(uint64_t, peak->row_capacity);
    for (uint32_t i = 0; i < peak->row_capacity; i++) {
        if (peak->rows[i])
            copy->rows[i] = peak->rows[i];
    }
    return copy;
}

struct peak *peak_merge(const struct table_source *source, const struct peak_sources *sources)
{
    SCOPED(allocations) now = allocations_read(source);
    if (!now)
        return NULL;
    const struct census *census = sources->census;
    census = census && census_is_of(census, &now->window) ? census : NULL;
    SCOPED(peak) present = census ? peak_of_census(census, now) : NULL;
    /* Without the sizes of objects, the buffers alone would pass for all. */
    if (census && !present)
        return NULL;
    const struct peak *best = sources->earlier;
    if (!best || !peak_is_of(best, &now->window) || (present && peak_supersedes(present, best)))
        best = present;
    SCOPED(peak) buffers = now->buffers.bytes ? peak_of_buffers(now, best, census) : NULL;
    if (buffers && buffers_win(buffers, best, now))
        best = buffers;
    struct peak *merged = best ? peak_copy(best) : NULL;
    if (merged && present && sources->reachable)
        take_garbage_from_snapshot(merged, sources, present->facts.bytes, now);
    return merged;
}
