#include "ruby/finalizers.h"

#include "process/memory.h"

/* Ruby 3.4 moved the marking of finalizers out of rb_gc_mark_roots(), into the GC's own module. */
#define FIRST_SERIES_UNLISTED 304
#define OBJECT_SPACE_WORDS 512
#define ENTRIES_READ 512

enum {
    RUBY_FL_FINALIZE = 1 << 7 /* ruby/internal/fl_type.h */
};

/* ruby/st.h */
struct st_table {
    uint8_t entry_power, bin_power, size_ind;
    uint32_t rebuilds_num;
    uint64_t type;
    uint64_t num_entries;
    uint64_t bins;
    uint64_t entries_start, entries_bound;
    uint64_t entries;
};

/* st.c */
struct st_table_entry {
    uint64_t hash, key, record;
};
#define RESERVED_HASH_VAL UINT64_MAX /* of a deleted entry */

static bool read_table(const struct process *process, uint64_t address, struct st_table *table)
{
    return address && process_peek(process, address, table, sizeof(*table)) &&
           table->entry_power < 32 && table->num_entries &&
           table->entries_start < table->entries_bound &&
           table->num_entries <= table->entries_bound - table->entries_start &&
           table->entries_bound <= 1ULL << table->entry_power;
}

static bool read_first_entry(const struct process *process, const struct st_table *table,
                             struct st_table_entry *first)
{
    struct st_table_entry entries[ENTRIES_READ];
    for (uint64_t at = table->entries_start; at < table->entries_bound; at += ENTRIES_READ) {
        size_t count = MIN(table->entries_bound - at, ENTRIES_READ);
        if (!process_peek(process, table->entries + at * sizeof(*first), entries,
                          count * sizeof(*first)))
            return false;
        for (size_t i = 0; i < count; i++) {
            *first = entries[i];
            if (first->hash != RESERVED_HASH_VAL)
                return true;
        }
    }
    return false;
}

/* No other table maps objects that have FL_FINALIZE to Arrays that have no class. */
static bool is_finalizer(const struct process *process, const struct st_table_entry *entry)
{
    uint64_t array[2];
    return (entry->key | entry->record) % sizeof(uint64_t) == 0 &&
           process_word(process, entry->key) & RUBY_FL_FINALIZE &&
           process_peek(process, entry->record, array, sizeof(array)) &&
           (array[0] & T_MASK) == T_ARRAY && !array[1];
}

uint64_t finalizers_find_unlisted(const struct process *process, int series, uint64_t object_space)
{
    if (!object_space || (series && series < FIRST_SERIES_UNLISTED))
        return 0;
    for (size_t i = 0; i < OBJECT_SPACE_WORDS; i++) {
        uint64_t address = process_word(process, object_space + i * sizeof(uint64_t));
        struct st_table table;
        struct st_table_entry first;
        if (read_table(process, address, &table) && read_first_entry(process, &table, &first) &&
            is_finalizer(process, &first))
            return address;
    }
    return 0;
}
