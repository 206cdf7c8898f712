#include "ruby/finalizers.h"

#include "freestanding/ruby/objects.h"
#include "process/memory.h"

#define OBJECT_SPACE_WORDS 512
#define ENTRIES_READ 512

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
    struct RBasic array;
    return (entry->key | entry->record) % sizeof(uint64_t) == 0 &&
           process_word(process, entry->key) & RUBY_FL_FINALIZE &&
           process_peek(process, entry->record, &array, sizeof(array)) &&
           (array.flags & T_MASK) == T_ARRAY && !array.klass;
}

uint64_t finalizers_find_table(const struct process *process, uint64_t object_space)
{
    for (size_t i = 0; object_space && i < OBJECT_SPACE_WORDS; i++) {
        uint64_t address = process_word(process, object_space + i * sizeof(uint64_t));
        struct st_table table;
        struct st_table_entry first;
        if (read_table(process, address, &table) && read_first_entry(process, &table, &first) &&
            is_finalizer(process, &first))
            return address;
    }
    return 0;
}
