#include "leaks/store_log.h"

#include "base/clock.h"
#include "freestanding/ruby/objects.h"
#include "process/memory.h"

/* 16 MiB. Holders that first change after that are judged by the snapshots alone. */
#define MAX_CHANGES (2U << 20)

struct change {
    uint32_t tick;
    uint32_t length; /* it comes from the target, and no real one has more bits */
};

static guint holder_hash(const void *holder)
{
    return g_int64_hash(&((const struct store_holder *)holder)->address);
}

static gboolean holder_equal(const void *left, const void *right)
{
    const struct store_holder *a = left;
    const struct store_holder *b = right;
    return a->address == b->address && a->row == b->row;
}

struct store_log *store_log_create(const struct table_source *source)
{
    struct store_log *log = g_new0(struct store_log, 1);
    log->source = *source;
    log->holders = g_array_new(FALSE, TRUE, sizeof(struct store_holder));
    log->sites = g_array_new(FALSE, TRUE, sizeof(struct store_site));
    log->types = g_byte_array_new();
    log->ticks = g_array_new(FALSE, TRUE, sizeof(struct trend_point));
    log->changes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    log->by_address = g_hash_table_new(holder_hash, holder_equal);
    return log;
}

void store_log_destroy(struct store_log *log)
{
    g_array_unref(log->holders);
    g_array_unref(log->sites);
    g_byte_array_unref(log->types);
    g_array_unref(log->ticks);
    g_hash_table_unref(log->changes);
    g_hash_table_unref(log->by_address);
    g_free(log);
}

static struct store_holder *holder_at(const struct store_log *log, uint32_t index)
{
    return &g_array_index(log->holders, struct store_holder, index);
}

static struct error *read_table(const struct store_log *log, struct trace_array table,
                                uint32_t used, GArray *records)
{
    if (used >= table.capacity)
        return tables_damaged_error();
    g_array_set_size(records, used + 1);
    return tables_read(&log->source, table.start, records->data,
                       (size_t)records->len * g_array_get_element_size(records));
}

/* A later record always has a higher index, which also ends any cycle. */
static uint32_t latest_record(const struct store_log *log, uint32_t index)
{
    while (index < log->holders->len && holder_at(log, index)->moved_to > index)
        index = holder_at(log, index)->moved_to;
    return index < log->holders->len ? index : 0;
}

static void note_length(struct store_log *log, uint32_t index)
{
    const struct store_holder *holder = holder_at(log, index);
    void *key = GUINT_TO_POINTER(index);
    GArray *changes = g_hash_table_lookup(log->changes, key);
    if (holder->moved_to) {
        uint32_t successor = latest_record(log, index);
        if (changes && successor && successor != index && g_hash_table_steal(log->changes, key))
            g_hash_table_insert(log->changes, GUINT_TO_POINTER(successor), changes);
        return;
    }
    uint64_t before = changes ? g_array_index(changes, struct change, changes->len - 1).length
                              : holder->first_length;
    if ((uint32_t)holder->length == (uint32_t)before ||
        (!changes && log->change_count >= MAX_CHANGES))
        return;
    if (!changes) {
        changes = g_array_new(FALSE, FALSE, sizeof(struct change));
        g_hash_table_insert(log->changes, key, changes);
    }
    struct change change = {log->ticks->len - 1, (uint32_t)holder->length};
    g_array_append_val(changes, change);
    log->change_count++;
}

static struct error *poll(struct store_log *log, struct agent_shared *header)
{
    TRY(tables_read_header(&log->source, header));
    if (log->ticks->len && header->window.epoch != log->epoch) {
        log->was_reset = true;
        g_array_set_size(log->ticks, 0);
        g_hash_table_remove_all(log->changes);
    }
    log->epoch = header->window.epoch;
    log->is_sampled = header->session.sample > 1;
    log->missed = header->stores.missed;
    log->stack_depth = header->stores.frames_taken / MAX(header->stores.stacks_taken, 1);
    log->move_sequence = header->move_sequence;
    g_hash_table_remove_all(log->by_address);
    TRY(read_table(log, tables_geometry(&log->source).stores.holders, header->stores.holders,
                   log->holders));
    struct trend_point tick = {.at = clock_since_boot(),
                               .work = tables_seen(header) + header->stores.hits};
    g_array_append_val(log->ticks, tick);
    for (uint32_t index = 1; index < log->holders->len; index++)
        note_length(log, index);
    return NULL;
}

struct error *store_log_poll(struct store_log *log)
{
    struct agent_shared header;
    return poll(log, &header);
}

void store_log_note_types(struct store_log *log, const struct process *process)
{
    for (uint32_t index = 0; index < log->holders->len; index++) {
        if (index == log->types->len)
            g_byte_array_append(log->types, &(uint8_t){0}, 1);
        const struct store_holder *holder = holder_at(log, index);
        uint8_t flags;
        if (!log->types->data[index] && holder->length && !holder->moved_to &&
            process_peek(process, holder->address, &flags, sizeof(flags)))
            log->types->data[index] = flags & T_MASK;
    }
}

struct error *store_log_read_sites(struct store_log *log)
{
    struct agent_shared header;
    g_array_set_size(log->sites, 0);
    TRY(poll(log, &header));
    struct error *error = read_table(log, tables_geometry(&log->source).stores.sites,
                                     header.stores.sites, log->sites);
    if (error) {
        /* Callers go on without sites, and must not meet indexes that were never checked. */
        g_array_set_size(log->sites, 0);
        return error;
    }
    for (guint i = 1; i < log->sites->len; i++) {
        struct store_site *site = &g_array_index(log->sites, struct store_site, i);
        site->holder = latest_record(log, site->holder);
    }
    for (uint32_t index = 1; index < log->holders->len; index++) {
        if (!holder_at(log, index)->moved_to)
            g_hash_table_add(log->by_address, holder_at(log, index));
    }
    /* A compaction during the reading leaves addresses that fit no snapshot. */
    TRY(tables_read_header(&log->source, &header));
    if (header.move_sequence != log->move_sequence)
        log->move_sequence = UINT32_MAX;
    return NULL;
}

uint32_t store_log_find(const struct store_log *log, uint64_t address, uint32_t row)
{
    const struct store_holder *found = g_hash_table_lookup(
        log->by_address, &(struct store_holder){.address = address, .row = row});
    return found ? (uint32_t)(found - holder_at(log, 0)) : 0;
}

void store_log_add_changes(const struct store_log *log, uint32_t holder, struct trend_point *points)
{
    const GArray *changes = g_hash_table_lookup(log->changes, GUINT_TO_POINTER(holder));
    uint64_t length = holder_at(log, holder)->first_length;
    for (guint i = 0; changes && i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        points[change->tick].size += (int64_t)change->length - (uint32_t)length;
        length = change->length;
    }
}

struct tick_span store_log_span(const struct store_log *log, uint32_t holder)
{
    const GArray *changes = g_hash_table_lookup(log->changes, GUINT_TO_POINTER(holder));
    if (!changes)
        return (struct tick_span){0};
    return (struct tick_span){g_array_index(changes, struct change, 0).tick,
                              g_array_index(changes, struct change, changes->len - 1).tick};
}
