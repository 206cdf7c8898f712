#include "agent/tracers/tallies.h"

#include "agent/core/chain.h"
#include "agent/core/tables.h"
#include "freestanding/bytes.h"

static bool is_same(const struct tally *tally, const struct tally *key, const char *label)
{
    uint64_t start = ATOMIC_LOAD(tally->label);
    return tally->table == key->table && tally->line == key->line && tally->length == key->length &&
           start + key->length <= TRACES.labels.capacity &&
           bytes_equal((const char *)TRACES.labels.start + start, label, key->length);
}

/* One table may take only a third of the tallies, and some are kept for the tables of functions. */
static uint32_t add(const struct tally *key, const char *label)
{
    uint32_t tallies = (uint32_t)TRACES.tallies.capacity - TALLY_TABLE_COUNT;
    uint32_t labels = (uint32_t)TRACES.labels.capacity;
    uint32_t *size = &trace_scratch()->table_sizes[key->table];
    if (key->table >= TALLIES_FILES) {
        tallies -= tallies / 4;
        labels -= labels / 8;
    }
    /* Long labels leave the second half of the room to short ones. */
    if (key->length > MAX_LABEL_LENGTH / 16)
        labels /= 2;
    struct trace_header *header = trace_header();
    if (*size >= tallies / 3 || header->tallies_used + 1 >= tallies)
        return 0;
    uint32_t start = take_budgeted(&header->labels_used, key->length, labels, 1, PRIORITY_RESERVED);
    uint32_t index = start ? take_budgeted(&header->tallies_used, 1, tallies, sizeof(struct tally),
                                           PRIORITY_RESERVED)
                           : 0;
    if (!index)
        return 0;
    ATOMIC_ADD(*size, 1);
    index += TALLY_TABLE_COUNT - 1;
    __builtin_memcpy((char *)TRACES.labels.start + start, label, key->length);
    struct tally *tally = tally_at(index);
    tally->label = start;
    tally->line = key->line;
    tally->length = key->length;
    ATOMIC_STORE(tally->table, key->table);
    return index;
}

uint32_t tally_at_line(enum tally_table table, struct slice label, int32_t line)
{
    struct tally key = {.line = line, .length = (uint16_t)label.length, .table = table};
    uint64_t hash = hash_bytes((uint64_t)(uint32_t)line << 8 | table, label.bytes, label.length);
    struct chain chain =
        chain_open(CHAINED_TABLE(TRACES.tallies, TRACES.buckets, struct tally), hash_mix(hash));
    for (const struct tally *tally; (tally = chain_next(&chain));) {
        if (is_same(tally, &key, label.bytes))
            return chain.index;
    }
    uint32_t index = add(&key, label.bytes);
    return index ? chain_add(&chain, index) : table;
}
