/*
 * The rows are read first, in pieces and straight into the profile. What they refer to is older
 * than they are, so it is read afterwards, and only as needed.
 */
#include "tables/decode.h"

#include "base/clock.h"
#include "base/log.h"
#include "tables/buffers.h"
#include "tables/names.h"
#include "tables/native.h"
#include "tables/rows.h"

#define MAX_COUNT (1ULL << 56)
/* The memory that memprof's own code and buffers take, besides the page cache. */
#define READER_BYTES (6U << 20)
/* A census and the peak take this much more for each row. */
#define COUNT_BYTES_A_ROW 64ULL
/* A reset reads the hooks' count up to a scheduler time slice before the reset takes effect. */
#define MAX_ALLOCATED_DURING_RESET (1U << 20)

_Static_assert(STACK_THINNING == THINNED_WEIGHT, "the file format fixes it");

struct reading {
    const struct table_source *source;
    uint64_t seen_first;        /* the hooks' count, before anything else was read */
    struct agent_shared header; /* from before the rows were read */
    struct agent_shared after;
    struct native_copy native;
    struct buffers_copy buffers;
    struct process_profile *profile;
    struct table_names *names;

    struct retention retention;
    uint64_t recorded;  /* in this epoch */
    uint64_t forgotten; /* in earlier ones */
    uint64_t exact;     /* of the recorded ones, those that stand for no others */
    bool overflowed;
    guint newborn_end; /* one past the profile's row that has Ruby 1.8's latest object, or 0 */
};

static void reading_clear(struct reading *reading)
{
    g_clear_pointer(&reading->names, table_names_destroy);
    process_profile_destroy(reading->profile);
    native_copy_clear(&reading->native);
    buffers_copy_clear(&reading->buffers);
}

#define SCOPED_READING __attribute__((cleanup(reading_clear))) struct reading

static struct error *read_header(const struct table_source *source, struct agent_shared *header)
{
    struct agent_geometry geometry = tables_geometry(source);
    TRY(tables_read_header(source, header));
    for (int id = 0; id < TABLE_COUNT; id++) {
        if (header->used[id] >= geometry.tables[id].capacity)
            return tables_damaged_error();
    }
    return NULL;
}

static uint64_t shared_bytes_used(const struct agent_shared *header)
{
    uint64_t bytes = 0;
    for (int id = 0; id < TABLE_COUNT; id++)
        bytes += (header->used[id] + 1ULL) * table_unit_cost(id);
    return bytes;
}

uint64_t tables_memory_to_read(const struct agent_shared *header)
{
    return shared_bytes_used(header) * 3 / 2 + header->used[TABLE_ROWS] * COUNT_BYTES_A_ROW +
           TABLE_CACHE_SIZE + READER_BYTES;
}

uint64_t tables_file_size(const struct agent_shared *header)
{
    return shared_bytes_used(header);
}

static void describe_session(const struct agent_shared *header, struct process_profile *profile)
{
    const struct agent_session *session = &header->session;
    profile->ruby_version = g_strndup(session->ruby_version, sizeof(session->ruby_version));
    profile->started_at = header->window.started_at;
    profile->duration = clock_since_boot() - header->window.started_since_boot;
    profile->sample = session->sample;
    profile->stacks = session->stacks;
    profile->layout = header->layout_rejected ? LAYOUT_API : session->layout_source;
    profile->pause = session->pause;
    profile->unobserved = session->unobserved;
    profile->dropped = header->totals.dropped - header->window.before.dropped;
    profile->has_allocated_bytes = session->counts_buffers;
    profile->dropped_allocated_bytes =
        session->counts_buffers ? header->totals.dropped_bytes - header->window.before.dropped_bytes
                                : 0;
    profile->untracked = header->totals.untracked - header->window.before.untracked;
    profile->agent_bytes =
        AREA_SIZE + shared_bytes_used(header) +
        (uint64_t)header->chunks_used * shadow_unit_size(session->sample, header->smallest_slot);
}

static struct error *reset_error(void)
{
    return error_of_kind(ERROR_AGAIN, "the recording was reset while it was being read");
}

static struct error *reading_begin(struct reading *reading)
{
    TRY(read_header(reading->source, &reading->header));
    uint32_t epoch = reading->header.window.epoch;
    reading->seen_first = tables_seen(&reading->header);
    TRY(native_copy_tallies(reading->source, &reading->native));
    TRY(read_header(reading->source, &reading->header));
    if (reading->header.window.epoch != epoch)
        return reset_error();
    reading->profile = process_profile_create();
    describe_session(&reading->header, reading->profile);
    return NULL;
}

/* Gives each row from `first` up to `end` to `take`, and then prepares to name them. */
static struct error *read_rows(struct reading *reading, uint32_t first, uint32_t end,
                               agent_row_fn *take)
{
    end = MIN(end, reading->header.used[TABLE_ROWS] + 1);
    TRY(rows_visit_range(reading->source, first, end, take, reading));
    TRY(read_header(reading->source, &reading->after));
    TRY(native_copy_modules(reading->source, &reading->native));
    native_convert_modules(&reading->native, &reading->header.window, reading->profile);
    reading->names = table_names_create(reading->source, &reading->after, reading->profile);
    return NULL;
}

static void name_rows(const struct reading *reading)
{
    GArray *rows = reading->profile->rows;
    for (guint i = 0; i < rows->len && !reading->names->damaged; i++)
        table_names_convert_row(reading->names, &g_array_index(rows, struct profile_row, i));
}

/* Tables that were reset or released meanwhile look damaged too, so those causes come first. */
static struct error *reading_end(struct reading *reading, struct process_profile **result)
{
    struct agent_shared last;
    TRY(tables_read_header(reading->source, &last));
    if (last.window.epoch != reading->header.window.epoch)
        return reset_error();
    bool damaged = reading->names->damaged || reading->overflowed;
    g_clear_pointer(&reading->names, table_names_destroy);
    if (damaged)
        log_debug("the tables hold %s", reading->overflowed
                                            ? "counts that overflow"
                                            : "an index or a length that is out of range");
    if (damaged || !log_if_error(process_profile_check(reading->profile), "checking the tables"))
        return tables_damaged_error();
    *result = g_steal_pointer(&reading->profile);
    return NULL;
}

static struct profile_row unnamed_row(const struct agent_row *row)
{
    return (struct profile_row){
        .file = row->site, .class_name = row->class_name, .stack = row->stack};
}

/* Small buffers are exact by line, in rows without a stack. Their samples give them stacks. */
static void take_sampled_bytes(struct process_profile *profile, const struct agent_row *row,
                               uint64_t bytes)
{
    struct profile_row taken = unnamed_row(row);
    taken.allocated_bytes = bytes;
    taken.weighting = WEIGHTING_STACKS_ONLY;
    if (bytes && profile->stacks && taken.stack)
        g_array_append_val(profile->rows, taken);
}

static void take_counted_row(void *context, uint32_t index, const struct agent_row *row,
                             struct row_sums sums)
{
    struct reading *reading = context;
    const struct agent_shared *header = &reading->header;
    struct process_profile *profile = reading->profile;
    if (index == 0)
        return;
    bool has_newborn = header->newborn.object && index == header->newborn.row;
    uint64_t allocated = sums.allocated + (index == header->lanes[0].uncounted_row) + has_newborn;
    if (row->epoch != header->window.epoch) {
        reading->forgotten += allocated;
        return;
    }
    struct row_bytes bytes = buffers_of_row(&reading->buffers, index, row, sums);
    take_sampled_bytes(profile, row, bytes.sampled);
    if (!allocated && !bytes.allocated && !bytes.at_peak && !bytes.live)
        return;
    /* Without the heap's layout, slots of several sizes cannot be told apart. */
    profile->has_allocated_bytes &= !allocated || row->slot_size;
    struct profile_row taken = unnamed_row(row);
    /* `memprof leaks` takes stacks at a changing rate, for itself alone. */
    taken.stack = profile->stacks ? taken.stack : 0;
    taken.allocated = allocated;
    if (header->session.counts_buffers)
        taken.allocated_bytes = bytes.allocated + (allocated - sums.allocated) * row->slot_size;
    taken.weighting = row->is_exact     ? WEIGHTING_EXACT
                      : row->is_thinned ? WEIGHTING_THINNED
                                        : WEIGHTING_SAMPLED;
    reading->exact += row->is_exact ? allocated : 0;
    retention_fill_row(&reading->retention, index, &taken);
    if (has_newborn) {
        taken.stack = header->newborn.stack;
        reading->newborn_end = profile->rows->len + 1;
    }
    reading->overflowed |= __builtin_add_overflow(reading->recorded, allocated, &reading->recorded);
    g_array_append_val(profile->rows, taken);
}

/* Ruby 1.8's newest object has no class in its row yet. A census knows it, if it is still newest.
 */
static void name_newborn(const struct reading *reading)
{
    const struct census *census = reading->retention.census;
    if (reading->newborn_end && census && census->newborn_class &&
        census->newborn_number == reading->header.lanes[0].seen)
        g_array_index(reading->profile->rows, struct profile_row, reading->newborn_end - 1)
            .class_name = process_profile_intern(reading->profile, census->newborn_class);
}

/* How far the rows may be from the hooks' count although no object was lost or counted twice. */
static uint64_t allocations_in_flight(const struct agent_shared *header)
{
    /* Each lane can be between counting an object as seen and counting it in its row. */
    uint64_t lanes = CLAMP(header->lanes_used, 1, LANE_COUNT);
    if (header->lanes[LANE_SHARED].seen)
        lanes += LANE_COUNT;
    /* The same can have been true at the moment of the reset. */
    return header->window.seen_before ? 2 * lanes : lanes;
}

/* Allocations during a reset count in this window's `seen`, but in the previous window's rows. */
static uint64_t allocated_during_reset(const struct reading *reading)
{
    const struct agent_window *window = &reading->header.window;
    uint64_t forgotten = reading->forgotten + window->before.dropped;
    if (!window->seen_before || forgotten < window->seen_before)
        return 0;
    return MIN(forgotten - window->seen_before, MAX_ALLOCATED_DURING_RESET);
}

/*
 * The hooks' count at the time of the rows. It rose from `first` to `last` while they were read, so
 * the rows' own sum stands for it only if it lies between the two.
 */
static uint64_t seen_with_rows(const struct reading *reading, uint64_t first, uint64_t last)
{
    uint64_t recorded = reading->recorded;
    if (reading->profile->sample > 1) {
        uint64_t estimate;
        if (__builtin_mul_overflow(recorded - reading->exact, reading->profile->sample, &estimate))
            return last;
        return CLAMP(estimate + reading->exact, first, last);
    }
    uint64_t in_flight = allocations_in_flight(&reading->header);
    first -= MIN(first, allocated_during_reset(reading));
    if (recorded + in_flight < first)
        return first;
    return recorded > last + in_flight ? last : recorded;
}

static void compare_totals(struct reading *reading)
{
    const struct agent_shared *header = &reading->header;
    struct process_profile *profile = reading->profile;
    uint64_t first = reading->seen_first - header->window.seen_before;
    uint64_t last = tables_seen(&reading->after) - header->window.seen_before;
    reading->overflowed |=
        last > MAX_COUNT || first > last || reading->recorded > last + LANE_COUNT;
    profile->seen = seen_with_rows(reading, first, last);

    uint64_t surplus =
        (uint64_t)header->totals.vm_surplus - (uint64_t)header->window.before.vm_surplus;
    if (reading->after.parallel) {
        profile->unchecked_reason = UNCHECKED_RACTORS;
    } else if (header->totals.vm_checks == header->window.before.vm_checks) {
        profile->unchecked_reason = UNCHECKED_TOO_EARLY;
    } else if (profile->seen + surplus > MAX_COUNT) {
        profile->unchecked_reason = UNCHECKED_IMPLAUSIBLE;
    } else {
        profile->vm_checked = true;
        profile->vm_allocated = profile->seen + surplus;
    }
}

struct error *tables_to_profile(const struct table_source *source,
                                const struct retention *retention, struct process_profile **result)
{
    SCOPED_READING reading = {.source = source};
    TRY(reading_begin(&reading));
    struct process_profile *profile = reading.profile;
    const struct agent_window *window = &reading.header.window;
    reading.retention = retention_in_window(retention, window);
    reading.recorded = profile->dropped;
    TRY(buffers_read(source, &reading.buffers));
    TRY(read_rows(&reading, 0, UINT32_MAX, take_counted_row));
    name_rows(&reading);
    name_newborn(&reading);
    native_convert_tallies(&reading.native, window, reading.names);
    compare_totals(&reading);
    retention_fill_profile(&reading.retention, window, profile);
    return reading_end(&reading, result);
}

static void take_origin(void *context, G_GNUC_UNUSED uint32_t index, const struct agent_row *row,
                        G_GNUC_UNUSED struct row_sums sums)
{
    struct reading *reading = context;
    struct profile_row taken = unnamed_row(row);
    g_array_append_val(reading->profile->rows, taken);
}

struct error *tables_to_origin(const struct table_source *source, uint32_t row, uint32_t tally,
                               struct process_profile **result)
{
    SCOPED_READING reading = {.source = source};
    TRY(reading_begin(&reading));
    TRY(read_rows(&reading, row, row ? row + 1 : 0, take_origin));
    name_rows(&reading);
    reading.profile->native.interval = reading.native.header.interval;
    if (tally && tally < reading.native.tallies->len) {
        uint32_t stack = g_array_index(reading.native.tallies, struct native_tally, tally).stack;
        struct native_row converted = {.stack = table_names_stack(reading.names, stack)};
        g_array_append_val(reading.profile->native.rows, converted);
    }
    return reading_end(&reading, result);
}

struct error *tables_name_stacks(const struct table_source *source, uint32_t *stacks, size_t count,
                                 struct process_profile **result)
{
    SCOPED_READING reading = {.source = source};
    TRY(reading_begin(&reading));
    TRY(read_rows(&reading, 0, 0, take_origin));
    for (size_t i = 0; i < count; i++)
        stacks[i] = stacks[i] ? table_names_stack(reading.names, stacks[i]) : 0;
    return reading_end(&reading, result);
}

static void take_site(void *context, uint32_t index, const struct agent_row *row,
                      struct row_sums sums)
{
    struct reading *reading = context;
    struct profile_row taken = {.file = index ? row->site : 0};
    if (index && row->epoch == reading->header.window.epoch) {
        taken.class_name = row->class_name;
        taken.allocated = sums.allocated;
    }
    g_array_append_val(reading->profile->rows, taken);
}

struct error *tables_name_rows(const struct table_source *source, struct process_profile **result)
{
    SCOPED_READING reading = {.source = source};
    TRY(reading_begin(&reading));
    TRY(read_rows(&reading, 0, UINT32_MAX, take_site));
    for (guint i = 0; i < reading.profile->rows->len; i++) {
        struct profile_row *row = &g_array_index(reading.profile->rows, struct profile_row, i);
        /* A row that the agent is still writing has no site yet. */
        if (row->file)
            table_names_convert_row(reading.names, row);
    }
    return reading_end(&reading, result);
}
