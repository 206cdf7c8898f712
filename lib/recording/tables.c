#include "recording/tables.h"

#include "base/clock.h"
#include "recording/native_tables.h"
#include "recording/table_names.h"

#define LARGEST_COUNT (1ULL << 56)

struct copy {
    struct agent_shared header;
    struct table_copy tables[TABLE_COUNT];
    struct native_copy native;
};

static void copy_clear(struct copy *copy)
{
    for (int id = 0; id < TABLE_COUNT; id++)
        g_free(copy->tables[id].records);
    native_copy_clear(&copy->native);
}

/* Rows come first and text last, so whatever a record refers to is in the copy. */
static struct error *copy_tables(const struct table_source *source, struct copy *copy)
{
    struct agent_geometry geometry = tables_geometry(source);
    TRY(tables_read_header(source, &copy->header));
    uint32_t epoch = copy->header.window.epoch;
    TRY(native_copy_tallies(source, &copy->native));
    TRY(tables_read_header(source, &copy->header));
    for (int id = 0; id < TABLE_COUNT; id++) {
        struct table_copy *table = &copy->tables[id];
        if (copy->header.used[id] >= geometry.tables[id].capacity)
            return tables_damaged_error();
        table->units = copy->header.used[id] + 1;
        size_t size = (size_t)table->units * table_unit_size(id);
        table->records = g_malloc(size);
        TRY(tables_read(source, geometry.tables[id].records, table->records, size));
        TRY(tables_read_header(source, &copy->header));
    }
    TRY(native_copy_modules(source, &copy->native));
    if (copy->header.window.epoch != epoch)
        return error_of_kind(ERROR_AGAIN, "the recording was reset while it was being read");
    return NULL;
}

static void describe_session(const struct copy *copy, struct process_profile *profile)
{
    const struct agent_shared *header = &copy->header;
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
    profile->untracked = header->totals.untracked - header->window.before.untracked;

    native_convert_modules(&copy->native, &header->window, profile);

    profile->agent_bytes = AREA_SIZE + header->chunks_used * sizeof(uint32_t[SHADOW_CHUNK_ENTRIES]);
    for (int id = 0; id < TABLE_COUNT; id++)
        profile->agent_bytes += (uint64_t)copy->tables[id].units * table_unit_size(id);
}

static uint64_t retained_in_row(const struct copy *copy, const struct census *census, uint32_t row)
{
    if (copy->header.counted_at_exit)
        return ((const struct agent_row *)copy->tables[TABLE_ROWS].records)[row].retained_at_exit;
    return census && row < census->row_capacity ? census->retained[row] : 0;
}

static uint64_t bytes_in_row(const struct census *census, uint32_t row)
{
    return census && census->bytes && row < census->row_capacity ? census->bytes[row] : 0;
}

/* The agent has yet to see this object's class. A census has, if none was made since. */
static struct profile_row newborn_row(const struct agent_shared *header,
                                      const struct census *census, struct agent_row counted,
                                      struct table_names *names)
{
    counted.stack = header->newborn.stack;
    struct profile_row row = table_names_row(names, &counted);
    if (census && census->newborn_class && census->newborn_number == header->lanes[0].seen)
        row.class_name = process_profile_intern(names->profile, census->newborn_class);
    return row;
}

static struct error *convert_rows(const struct copy *copy, const struct census *census,
                                  struct process_profile *profile, uint64_t *recorded)
{
    SCOPED(table_names) names = table_names_create(copy->tables, profile);
    const struct agent_row *rows = (const struct agent_row *)copy->tables[TABLE_ROWS].records;
    *recorded = profile->dropped;
    for (uint32_t i = 1; i < copy->tables[TABLE_ROWS].units; i++) {
        bool has_newborn = copy->header.newborn.object && i == copy->header.newborn.row;
        uint64_t allocated =
            rows[i].allocated + (i == copy->header.lanes[0].uncounted_row) + has_newborn;
        if (rows[i].epoch != copy->header.window.epoch || !allocated)
            continue;
        struct profile_row row = has_newborn ? newborn_row(&copy->header, census, rows[i], names)
                                             : table_names_row(names, &rows[i]);
        row.allocated = allocated;
        row.retained = MIN(retained_in_row(copy, census, i), row.allocated);
        row.retained_bytes = bytes_in_row(census, i);
        if (names->damaged || __builtin_add_overflow(*recorded, row.allocated, recorded))
            return tables_damaged_error();
        g_array_append_val(profile->rows, row);
    }
    native_convert_tallies(&copy->native, &copy->header.window, names);
    if (names->damaged)
        return tables_damaged_error();
    profile->dropped_retained = MIN(retained_in_row(copy, census, 0), profile->dropped);
    profile->dropped_retained_bytes = bytes_in_row(census, 0);
    profile->bytes_known = census && census->bytes && !copy->header.counted_at_exit;
    return NULL;
}

static struct error *compare_totals(const struct agent_shared *header, uint64_t recorded,
                                    struct process_profile *profile)
{
    /* Each lane can be between counting an object in its row and counting it as seen. */
    uint64_t seen = tables_seen(header) - header->window.seen_before;
    if (seen > LARGEST_COUNT || recorded > seen + LANE_COUNT)
        return tables_damaged_error();
    profile->seen = profile->sample == 1 ? recorded : seen;
    profile->vm_checked =
        header->totals.vm_checks != header->window.before.vm_checks && !header->parallel;
    profile->unchecked_reason = header->parallel ? UNCHECKED_RACTORS : UNCHECKED_TOO_EARLY;
    if (profile->vm_checked) {
        uint64_t surplus =
            (uint64_t)header->totals.vm_surplus - (uint64_t)header->window.before.vm_surplus;
        profile->vm_allocated = profile->seen + surplus;
        profile->vm_checked = profile->vm_allocated <= LARGEST_COUNT;
        profile->unchecked_reason = profile->vm_checked ? UNCHECKED_UNKNOWN : UNCHECKED_IMPLAUSIBLE;
    }
    return NULL;
}

struct error *tables_to_profile(const struct table_source *source, const struct census *census,
                                struct process_profile **result)
{
    __attribute__((cleanup(copy_clear))) struct copy storage = {0};
    struct copy *copy = &storage;
    TRY(copy_tables(source, copy));
    const struct agent_window *window = &copy->header.window;
    if (census &&
        (census->epoch != window->epoch || census->taken_since_boot < window->started_since_boot))
        census = NULL;

    SCOPED(process_profile) profile = process_profile_create();
    describe_session(copy, profile);
    uint64_t recorded;
    TRY(convert_rows(copy, census, profile, &recorded));
    TRY(compare_totals(&copy->header, recorded, profile));
    profile->retained_known = census || copy->header.counted_at_exit || !recorded;
    profile->retained_at = census && !copy->header.counted_at_exit
                               ? census->taken_since_boot - window->started_since_boot
                               : profile->duration;
    if (!succeeded(process_profile_check(profile)))
        return tables_damaged_error();
    *result = g_steal_pointer(&profile);
    return NULL;
}

struct error *tables_to_origin(const struct table_source *source, uint32_t row, uint32_t tally,
                               struct process_profile **result)
{
    __attribute__((cleanup(copy_clear))) struct copy copy = {0};
    TRY(copy_tables(source, &copy));
    SCOPED(process_profile) profile = process_profile_create();
    describe_session(&copy, profile);
    profile->native.interval = copy.native.header.interval;
    SCOPED(table_names) names = table_names_create(copy.tables, profile);
    if (row && row < copy.tables[TABLE_ROWS].units) {
        struct profile_row converted =
            table_names_row(names, (const struct agent_row *)copy.tables[TABLE_ROWS].records + row);
        g_array_append_val(profile->rows, converted);
    }
    if (tally && tally < copy.native.tallies->len) {
        uint32_t stack = g_array_index(copy.native.tallies, struct native_tally, tally).stack;
        struct native_row converted = {.stack = table_names_stack(names, stack)};
        g_array_append_val(profile->native.rows, converted);
    }
    if (names->damaged || !succeeded(process_profile_check(profile)))
        return tables_damaged_error();
    *result = g_steal_pointer(&profile);
    return NULL;
}

struct error *tables_name_rows(const struct table_source *source, struct process_profile **result)
{
    __attribute__((cleanup(copy_clear))) struct copy copy = {0};
    TRY(copy_tables(source, &copy));
    SCOPED(process_profile) profile = process_profile_create();
    describe_session(&copy, profile);
    SCOPED(table_names) names = table_names_create(copy.tables, profile);
    const struct agent_row *rows = (const struct agent_row *)copy.tables[TABLE_ROWS].records;
    g_array_set_size(profile->rows, copy.tables[TABLE_ROWS].units);
    for (uint32_t i = 0; i < profile->rows->len; i++) {
        /* A row that the agent is still writing has no site yet. */
        struct agent_row row = {.site = rows[i].site};
        g_array_index(profile->rows, struct profile_row, i) =
            i && row.site ? table_names_row(names, &row) : (struct profile_row){0};
    }
    if (names->damaged)
        return tables_damaged_error();
    *result = g_steal_pointer(&profile);
    return NULL;
}
