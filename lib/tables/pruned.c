#include "tables/pruned.h"

#include <string.h>

#include "base/numbers.h"
#include "tables/buffers.h"
#include "tables/rows.h"

/* Rows keep their stacks until the copy has this part of its size. The rest is for their sites. */
#define THIRDS_FOR_STACKS 2

struct old_row {
    struct agent_row row;
    struct row_sums sums;
    struct row_bytes bytes;
    uint64_t weighted_bytes;
    uint32_t index;
    bool is_needed;
};

struct copying {
    const struct pruning *pruning;
    struct pruned *pruned;
    struct agent_shared old;
    struct buffers_copy buffers;
    GArray *rows;                    /* struct old_row */
    uint8_t *records[TABLE_COUNT];   /* the old ones, but for the rows */
    uint32_t *copies[TABLE_COUNT];   /* by old index */
    GHashTable *copied[TABLE_COUNT]; /* from a new record's bytes to its index */
    uint64_t exact_objects_dropped;
    bool damaged;
};

static void copying_clear(struct copying *copying)
{
    for (int id = 0; id < TABLE_COUNT; id++) {
        g_free(copying->records[id]);
        g_free(copying->copies[id]);
        g_clear_pointer(&copying->copied[id], g_hash_table_unref);
    }
    g_clear_pointer(&copying->rows, g_array_unref);
    buffers_copy_clear(&copying->buffers);
}

/* The index of the record with these bytes. With `may_add` there always is one. */
static uint32_t intern(struct copying *copying, enum table_id id, const void *record, size_t size,
                       bool may_add)
{
    g_autoptr(GBytes) key = g_bytes_new(record, size);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(copying->copied[id], key));
    if (index || !may_add)
        return index;
    GByteArray *table = copying->pruned->tables[id];
    index = table->len / table_unit_size(id);
    g_byte_array_append(table, record, (guint)size);
    copying->pruned->header.used[id] = table->len / table_unit_size(id) - 1;
    g_hash_table_insert(copying->copied[id], g_steal_pointer(&key), GUINT_TO_POINTER(index));
    return index;
}

/* NULL if the record has its copy already, or there is no such record. */
static const void *uncopied(struct copying *copying, enum table_id id, uint32_t index)
{
    copying->damaged |= index > copying->old.used[id];
    if (!index || copying->damaged || copying->copies[id][index])
        return NULL;
    return copying->records[id] + (size_t)index * table_unit_size(id);
}

static uint32_t copy_of(const struct copying *copying, enum table_id id, uint32_t index)
{
    return copying->damaged ? 0 : copying->copies[id][index];
}

static uint32_t copy_text(struct copying *copying, uint32_t index)
{
    const struct agent_text *old = uncopied(copying, TABLE_TEXT, index);
    uint64_t units = old ? (sizeof(*old) + old->length + TEXT_UNIT - 1) / TEXT_UNIT : 0;
    copying->damaged |=
        old && (old->length > TEXT_MAX_LENGTH || index + units - 1 > copying->old.used[TABLE_TEXT]);
    if (old && !copying->damaged) {
        g_autofree struct agent_text *text = g_memdup2(old, units * TEXT_UNIT);
        text->next = 0;
        copying->copies[TABLE_TEXT][index] =
            intern(copying, TABLE_TEXT, text, units * TEXT_UNIT, true);
        /* Overlapping texts could make the copy many times as large as the table. */
        copying->damaged |=
            copying->pruned->header.used[TABLE_TEXT] > copying->old.used[TABLE_TEXT];
    }
    return copy_of(copying, TABLE_TEXT, index);
}

static uint32_t copy_frame(struct copying *copying, uint32_t index)
{
    const struct agent_frame *old = uncopied(copying, TABLE_FRAMES, index);
    if (old) {
        struct agent_frame frame = {.file = copy_text(copying, old->file),
                                    .line = old->line,
                                    .flags = old->flags,
                                    .method_id = old->method_id};
        frame.owner = copy_text(copying, old->owner);
        frame.label = copy_text(copying, old->label);
        frame.method_name = copy_text(copying, old->method_name);
        copying->copies[TABLE_FRAMES][index] =
            intern(copying, TABLE_FRAMES, &frame, sizeof(frame), true);
    }
    return copy_of(copying, TABLE_FRAMES, index);
}

static uint32_t copy_stack(struct copying *copying, uint32_t innermost)
{
    if (innermost >= STACK_EMPTY)
        return innermost;
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t index = innermost;
    for (const struct agent_node *old; (old = uncopied(copying, TABLE_NODES, index));) {
        copying->damaged |= old->parent >= index;
        g_array_append_val(path, index);
        index = old->parent;
    }
    uint32_t parent = copy_of(copying, TABLE_NODES, index);
    for (guint i = path->len; i-- > 0;) {
        index = g_array_index(path, uint32_t, i);
        uint32_t frame = ((const struct agent_node *)copying->records[TABLE_NODES])[index].frame;
        struct agent_node node = {.parent = parent, .frame = copy_frame(copying, frame)};
        parent = intern(copying, TABLE_NODES, &node, sizeof(node), true);
        copying->copies[TABLE_NODES][index] = parent;
    }
    return parent;
}

static void add_to_tally(struct pruned *pruned, uint32_t index, const struct old_row *old)
{
    struct agent_row *row = (struct agent_row *)(void *)pruned->tables[TABLE_ROWS]->data + index;
    if (!row->tally) {
        struct buffer_tally fresh = {.row = index, .highs = pruned->header.buffers.highs};
        row->tally = pruned->header.buffers.tallies_used = pruned->tallies->len;
        g_array_append_val(pruned->tallies, fresh);
    }
    struct buffer_tally *tally = &g_array_index(pruned->tallies, struct buffer_tally, row->tally);
    tally->live += old->bytes.live;
    tally->at_peak += old->bytes.at_peak;
    g_array_index(pruned->new_tallies, uint32_t, old->row.tally) = row->tally;
}

/* Without `may_add`, only a row that is there already can take the counts. Returns it, or 0. */
static uint32_t copy_row(struct copying *copying, const struct old_row *old, bool with_stack,
                         bool may_add)
{
    uint32_t name = old->row.class_name & CLASS_VALUE_MASK;
    bool has_text = !(old->row.class_name & CLASS_KIND);
    if (!may_add && (uncopied(copying, TABLE_FRAMES, old->row.site) ||
                     (has_text && uncopied(copying, TABLE_TEXT, name))))
        return 0;
    struct agent_row row = {.site = copy_frame(copying, old->row.site),
                            .epoch = copying->pruning->epoch,
                            .lane = old->row.lane,
                            .is_exact = old->row.is_exact,
                            .slot_size = old->row.slot_size};
    row.class_name = old->row.class_name - name + (has_text ? copy_text(copying, name) : name);
    row.stack = with_stack || !old->row.stack ? copy_stack(copying, old->row.stack) : STACK_LOST;
    return intern(copying, TABLE_ROWS, &row, sizeof(row), may_add);
}

static void take_counts(struct copying *copying, const struct old_row *old)
{
    struct pruned *pruned = copying->pruned;
    uint64_t size = tables_shared_bytes(&pruned->header), limit = copying->pruning->size;
    uint32_t index = copy_row(copying, old, old->is_needed || size < limit / 3 * THIRDS_FOR_STACKS,
                              old->is_needed || size < limit);
    if (!index) {
        *(old->row.is_exact ? &copying->exact_objects_dropped : &pruned->header.totals.dropped) +=
            old->sums.allocated;
        pruned->header.totals.dropped_bytes += old->weighted_bytes;
        return;
    }
    g_array_index(pruned->new_rows, uint32_t, old->index) = index;
    g_array_set_size(pruned->sums, pruned->header.used[TABLE_ROWS] + 1);
    struct row_sums *sums = &g_array_index(pruned->sums, struct row_sums, index);
    sums->allocated += old->sums.allocated;
    sums->buffer_bytes += old->sums.buffer_bytes;
    if (old->bytes.live || old->bytes.at_peak)
        add_to_tally(pruned, index, old);
}

static void note_row(void *context, uint32_t index, const struct agent_row *row,
                     struct row_sums sums)
{
    struct copying *copying = context;
    struct old_row old = {.row = *row,
                          .sums = sums,
                          .bytes = buffers_of_row(&copying->buffers, index, row, sums),
                          .index = index};
    old.weighted_bytes = old.bytes.allocated * row_weight(row, copying->old.session.sample);
    old.is_needed = old.bytes.live || old.bytes.at_peak ||
                    g_hash_table_contains(copying->pruning->needed, GUINT_TO_POINTER(index));
    if (old.is_needed || sums.allocated || sums.buffer_bytes)
        g_array_append_val(copying->rows, old);
}

static int compare_by_worth(const void *left, const void *right)
{
    const struct old_row *a = left, *b = right;
    return a->is_needed != b->is_needed ? COMPARE(b->is_needed, a->is_needed)
                                        : COMPARE(b->weighted_bytes, a->weighted_bytes);
}

static struct error *read_old(const struct table_source *source, struct copying *copying)
{
    struct agent_geometry geometry = tables_geometry(source);
    TRY(tables_read_header(source, &copying->old));
    TRY(buffers_read(source, &copying->buffers));
    for (int id = 0; id < TABLE_COUNT; id++) {
        size_t units = copying->old.used[id] + 1ULL;
        if (units > geometry.tables[id].capacity)
            return tables_damaged_error();
        copying->copied[id] =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
        if (id == TABLE_ROWS)
            continue;
        copying->copies[id] = g_new0(uint32_t, units);
        copying->records[id] = g_malloc(units * table_unit_size(id));
        TRY(tables_read(source, geometry.tables[id].records, copying->records[id],
                        units * table_unit_size(id)));
    }
    copying->rows = g_array_new(FALSE, FALSE, sizeof(struct old_row));
    return rows_visit(source, &copying->old, note_row, copying);
}

static GArray *zeros(guint item_size, guint count)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, item_size), count);
}

static struct pruned *pruned_empty(const struct copying *copying)
{
    struct pruned *pruned = g_new0(struct pruned, 1);
    for (int id = 0; id < TABLE_COUNT; id++)
        pruned->tables[id] =
            g_byte_array_new_take(g_malloc0(table_unit_size(id)), table_unit_size(id));
    pruned->sums = zeros(sizeof(struct row_sums), 1);
    pruned->tallies = zeros(sizeof(struct buffer_tally), 1);
    pruned->new_rows = zeros(sizeof(uint32_t), copying->old.used[TABLE_ROWS] + 1);
    pruned->new_tallies = zeros(sizeof(uint32_t), copying->buffers.tallies->len);

    struct agent_shared *header = &pruned->header;
    *header = copying->old;
    memset(header->used, 0, sizeof(header->used));
    header->buffers.tallies_used = 0;
    if (header->buffers.epoch == header->window.epoch)
        header->buffers.epoch = copying->pruning->epoch;
    header->window.epoch = copying->pruning->epoch;
    return pruned;
}

struct error *pruned_create(const struct table_source *source, const struct pruning *pruning,
                            struct pruned **result)
{
    __attribute__((cleanup(copying_clear))) struct copying copying = {.pruning = pruning};
    TRY(read_old(source, &copying));
    SCOPED(pruned) pruned = copying.pruned = pruned_empty(&copying);
    g_array_sort(copying.rows, compare_by_worth);
    for (guint i = 0; i < copying.rows->len && !copying.damaged; i++)
        take_counts(&copying, &g_array_index(copying.rows, struct old_row, i));
    if (copying.damaged)
        return tables_damaged_error();
    /* Each dropped object stands for a sample's worth. */
    uint32_t sample = copying.old.session.sample;
    pruned->header.totals.dropped += (copying.exact_objects_dropped + sample / 2) / sample;
    *result = g_steal_pointer(&pruned);
    return NULL;
}

void pruned_destroy(struct pruned *pruned)
{
    for (int id = 0; id < TABLE_COUNT; id++)
        g_byte_array_unref(pruned->tables[id]);
    g_array_unref(pruned->sums);
    g_array_unref(pruned->tallies);
    g_array_unref(pruned->new_rows);
    g_array_unref(pruned->new_tallies);
    g_free(pruned);
}
