#include "agent/core/tables.h"

#include "agent/core/chain.h"
#include "freestanding/bytes.h"

/* A record's key is the `head` words after its link, followed by `tail` bytes. */
struct key {
    const void *head;
    uint32_t head_size;
    const char *tail;
    uint32_t tail_size;
};

uint32_t take_units(uint32_t *used, uint32_t count, uint32_t capacity)
{
    uint32_t before = ATOMIC_LOAD(*used);
    do {
        if ((uint64_t)before + count >= capacity)
            return 0;
    } while (!ATOMIC_SWAP_IF(*used, &before, before + count));
    return before + 1;
}

uint32_t take_budgeted(uint32_t *used, uint32_t count, uint32_t capacity, uint32_t unit_size,
                       enum priority priority)
{
    struct agent_budget *budget = &shared()->budget;
    uint64_t limit = ATOMIC_LOAD(budget->limit);
    if (priority == PRIORITY_RESERVED && limit == budget->full_limit)
        return take_units(used, count, capacity);
    uint64_t bytes = (uint64_t)count * unit_size;
    uint32_t sixteenths_left = priority < PRIORITY_SHADOW ? PRIORITY_SHADOW - priority : 0;
    /* Under FIXED_SHARES a table fills before the budget does, so stacks leave part of it free. */
    if (priority == PRIORITY_STACK)
        capacity -= capacity / 8;
    bool fits = ATOMIC_LOAD(budget->used) + bytes <= limit - limit / 16 * sixteenths_left;
    uint32_t first = fits ? take_units(used, count, capacity) : 0;
    if (first)
        ATOMIC_ADD(budget->used, bytes);
    else
        budget->refused_at = limit + 1;
    return first;
}

static ALWAYS_INLINE uint32_t *record_at(enum table_id id, uint32_t index)
{
    return (uint32_t *)(GEOMETRY.tables[id].records + (uint64_t)index * table_unit_size(id));
}

static ALWAYS_INLINE bool has_key(enum table_id id, uint32_t index, struct key key)
{
    const char *stored = (const char *)(record_at(id, index) + 1);
    return index < GEOMETRY.tables[id].capacity && bytes_equal(stored, key.head, key.head_size) &&
           bytes_equal(stored + key.head_size, key.tail, key.tail_size);
}

/* Allocates a record and writes its key, but links it into no bucket. */
static ALWAYS_INLINE uint32_t append(enum table_id id, uint32_t units, enum priority priority,
                                     struct key key)
{
    uint32_t index = take_budgeted(&shared()->used[id], units, GEOMETRY.tables[id].capacity,
                                   table_unit_cost(id), priority);
    if (!index)
        return 0;
    char *stored = (char *)(record_at(id, index) + 1);
    __builtin_memcpy(stored, key.head, key.head_size);
    for (uint32_t at = 0; at < key.tail_size; at++)
        stored[key.head_size + at] = key.tail[at];
    return index;
}

static ALWAYS_INLINE uint32_t intern(enum table_id id, uint32_t units, enum priority priority,
                                     struct key key)
{
    const struct table_geometry *table = &GEOMETRY.tables[id];
    uint64_t hash = hash_bytes(hash_bytes(0, key.head, key.head_size), key.tail, key.tail_size);
    struct chain chain =
        chain_open((struct chained_table){table->records, table->buckets, table_unit_size(id),
                                          table->capacity, table->bucket_mask},
                   hash_mix(hash));
    while (chain_next(&chain)) {
        if (has_key(id, chain.index, key))
            return chain.index;
    }
    uint32_t index = append(id, units, priority, key);
    return index ? chain_add(&chain, index) : 0;
}

#define KEY_UP_TO(record, member)                                                                  \
    (struct key)                                                                                   \
    {                                                                                              \
        .head = (const char *)(record) + sizeof((record)->next),                                   \
        .head_size = offsetof(__typeof__(*(record)), member) - sizeof((record)->next)              \
    }

uint32_t intern_text(const char *text)
{
    uint32_t length = 0;
    while (length < TEXT_MAX_LENGTH && text[length])
        length++;
    uint32_t units = (sizeof(struct agent_text) + length + TEXT_UNIT - 1) / TEXT_UNIT;
    return intern(TABLE_TEXT, units, PRIORITY_EXACT,
                  (struct key){&length, sizeof(length), text, length});
}

uint32_t intern_frame(const struct agent_frame *frame)
{
    enum priority priority = frame->label || frame->flags ? PRIORITY_STACK : PRIORITY_EXACT;
    return intern(TABLE_FRAMES, 1, priority, KEY_UP_TO(frame, method_name));
}

/* Most nodes are made right after their parent. Those are found there, and need no bucket. */
uint32_t intern_node(uint32_t parent, uint32_t frame)
{
    /* A thread that was naming a frame while a reset emptied the tables has a stale parent. */
    uint32_t used = ATOMIC_LOAD(shared()->used[TABLE_NODES]);
    if (parent > used)
        return 0;
    struct agent_node node = {.parent = parent, .frame = frame};
    struct key key = KEY_UP_TO(&node, first_row);
    if (has_key(TABLE_NODES, parent + 1, key))
        return parent + 1;
    if (parent == used)
        return append(TABLE_NODES, 1, PRIORITY_STACK, key);
    return intern(TABLE_NODES, 1, PRIORITY_STACK, key);
}

static uint32_t intern_row_at(const struct agent_row *row, enum priority priority)
{
    return intern(TABLE_ROWS, 1, priority, KEY_UP_TO(row, without_stack));
}

uint32_t intern_row(const struct agent_row *row)
{
    return intern_row_at(row, PRIORITY_EXACT);
}

uint32_t intern_row_with_stack(uint32_t plain_row, uint32_t stack, bool is_thinned)
{
    /* A row from before a wipe would be copied as zeros, and later found in place of a new one. */
    if (plain_row > ATOMIC_LOAD(shared()->used[TABLE_ROWS]))
        return 0;
    struct agent_row row = *row_at(plain_row);
    row.stack = stack;
    row.is_thinned = is_thinned;
    struct key key = KEY_UP_TO(&row, without_stack);
    /* A site's row for lost stacks has a high priority, so that the report can show the loss. */
    if (stack >= STACK_EMPTY)
        return intern_row_at(&row, PRIORITY_SHADOW);

    /* Most stacks have one row, which their node leads to, so that it needs no bucket. */
    if (node_at(stack)->first_row)
        return intern_row_at(&row, PRIORITY_STACK);
    uint32_t index = append(TABLE_ROWS, 1, PRIORITY_STACK, key);
    if (index) {
        row_at(index)->without_stack = plain_row;
        ATOMIC_STORE(node_at(stack)->first_row, index);
    }
    return index;
}

uint32_t intern_exact_row(struct agent_row like, uint32_t stack)
{
    like.is_exact = true;
    like.is_thinned = false;
    like.stack = stack;
    uint32_t index = stack < STACK_EMPTY ? intern_row_at(&like, PRIORITY_STACK) : 0;
    if (index)
        return index;
    like.stack = stack && stack != STACK_EMPTY ? STACK_LOST : stack;
    return intern_row_at(&like, PRIORITY_SHADOW);
}
