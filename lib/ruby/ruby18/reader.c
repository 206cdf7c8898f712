#include "ruby/ruby18/reader.h"

#include <string.h>

#include "abi/agent.h"
#include "port.h"
#include "process/memory.h"

#define MAX_BINS (1 << 27)
#define MAX_CHAIN_LENGTH 4096
#define MAX_ANCESTRY_DEPTH 256

/* Ruby 1.8's st.h and st.c */
struct st_table {
    uint64_t type;
    int32_t bin_count;
    int32_t entry_count;
    uint64_t bins;
};

struct st_entry {
    uint32_t hash;
    struct ruby18_entry pair;
    uint64_t next;
};

/* All zeros unless `object` is the address of a slot. */
static struct ruby18_slot ruby18_read_slot(const struct ruby18_reader *reader, VALUE object)
{
    struct ruby18_slot slot;
    bool read = object && object % sizeof(slot) == 0 &&
                process_peek(reader->process, object, &slot, sizeof(slot));
    return read ? slot : (struct ruby18_slot){0};
}

struct ruby18_reader *ruby18_reader_create(const struct process *process,
                                           const struct ruby18_description *variables)
{
    struct ruby18_reader *reader = g_new(struct ruby18_reader, 1);
    *reader = (struct ruby18_reader){.process = process,
                                     .names_by_id = process_word(process, variables->names_by_id),
                                     .names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    VALUE metaclass =
        ruby18_read_slot(reader, process_word(process, variables->object_class)).klass;
    reader->user_shift = ruby18_user_shift(ruby18_read_slot(reader, metaclass).flags);
    return reader;
}

void ruby18_reader_destroy(struct ruby18_reader *reader)
{
    g_hash_table_unref(reader->names);
    g_free(reader);
}

static bool read_table_header(const struct ruby18_reader *reader, uint64_t address,
                              struct st_table *table)
{
    return address && process_peek(reader->process, address, table, sizeof(*table)) &&
           table->bin_count > 0 && table->bin_count <= MAX_BINS && table->entry_count >= 0;
}

/* Stops early if the chain is a circle, which Brent's method finds in a few rounds. */
static void read_chain(const struct ruby18_reader *reader, uint64_t address, GArray *entries)
{
    struct st_entry entry;
    uint64_t landmark = 0;
    for (uint64_t step = 1; address && address != landmark &&
                            process_peek(reader->process, address, &entry, sizeof(entry));
         step++) {
        g_array_append_val(entries, entry.pair);
        if (__builtin_popcountll(step) == 1)
            landmark = address;
        address = entry.next;
    }
}

GArray *ruby18_read_table(const struct ruby18_reader *reader, uint64_t address, uint64_t *size)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct ruby18_entry));
    struct st_table table;
    if (!read_table_header(reader, address, &table))
        return entries;
    uint64_t bins[PAGE_BYTES / sizeof(uint64_t)];
    uint64_t bin_count = (uint64_t)table.bin_count;
    for (uint64_t first = 0; first < bin_count; first += G_N_ELEMENTS(bins)) {
        size_t count = MIN(G_N_ELEMENTS(bins), bin_count - first);
        if (!process_peek(reader->process, table.bins + first * sizeof(*bins), bins,
                          count * sizeof(*bins)))
            break;
        /* The margin is for entries deleted during an iteration, which a Hash keeps uncounted. */
        for (size_t i = 0; i < count && entries->len < (uint64_t)table.entry_count + MAX_BINS / 64;
             i++)
            read_chain(reader, bins[i], entries);
    }
    if (size)
        *size += sizeof(table) + bin_count * sizeof(*bins) + entries->len * sizeof(struct st_entry);
    return entries;
}

char *ruby18_read_text(const struct ruby18_reader *reader, uint64_t address)
{
    char text[TEXT_MAX_LENGTH];
    size_t length = 0;
    while (length < sizeof(text) && !memchr(text, '\0', length)) {
        /* The next page need not be there. */
        size_t piece = MIN(sizeof(text) - length, 128 - (address + length) % 128);
        if (!process_peek(reader->process, address + length, text + length, piece))
            return NULL;
        length += piece;
    }
    return g_strndup(text, strnlen(text, length));
}

static char *look_up_name(const struct ruby18_reader *reader, uint64_t id)
{
    struct st_table table;
    if (!read_table_header(reader, reader->names_by_id, &table))
        return NULL;
    uint64_t bin = table.bins + (uint32_t)id % (uint32_t)table.bin_count * sizeof(uint64_t);
    struct st_entry entry = {.next = process_word(reader->process, bin)};
    for (int step = 0; entry.next && step < MAX_CHAIN_LENGTH; step++) {
        if (!process_peek(reader->process, entry.next, &entry, sizeof(entry)))
            break;
        if (entry.pair.key == id)
            return ruby18_read_text(reader, entry.pair.value);
    }
    return NULL;
}

const char *ruby18_id_name(struct ruby18_reader *reader, uint64_t id)
{
    void *known;
    if (g_hash_table_lookup_extended(reader->names, (void *)id, NULL, &known))
        return known;
    char *name = look_up_name(reader, id);
    if (!name && id >= ID18_FIRST_NAME && (id & ID18_SORT_MASK) == ID18_SETTER) {
        g_autofree char *getter = look_up_name(reader, id - ID18_SETTER + ID18_LOCAL);
        name = getter ? g_strconcat(getter, "=", NULL) : NULL;
    }
    g_hash_table_insert(reader->names, (void *)id, name);
    return name;
}

char *ruby18_module_path(struct ruby18_reader *reader, VALUE module)
{
    g_autoptr(GArray) variables =
        ruby18_read_table(reader, ruby18_read_slot(reader, module).module.variables, NULL);
    g_autofree char *path = NULL;
    for (guint i = 0; !path && i < variables->len; i++) {
        const struct ruby18_entry *entry = &g_array_index(variables, struct ruby18_entry, i);
        if ((entry->key & ID18_SORT_MASK) != ID18_LOCAL)
            continue;
        const char *name = ruby18_id_name(reader, entry->key);
        if (g_strcmp0(name, "__classpath__") == 0)
            path =
                ruby18_read_text(reader, ruby18_read_slot(reader, entry->value).sequence.elements);
        else if (g_strcmp0(name, "__classid__") == 0)
            path = g_strdup(ruby18_id_name(reader, entry->value >> RUBY18_SYMBOL_SHIFT));
    }
    /* A class inside an anonymous module has that one's address in its path. */
    return path && *path != '#' ? g_steal_pointer(&path) : NULL;
}

const char *ruby18_kind_name(uint32_t kind)
{
    static const char *const names[T18_MASK + 1] = {
        [T18_OBJECT] = "(hidden Object)", [T18_CLASS] = "(hidden Class)",
        [T18_MODULE] = "(hidden Module)", [T18_STRING] = "(hidden String)",
        [T18_ARRAY] = "(hidden Array)",   [T18_HASH] = "(hidden Hash)",
        [T18_BIGNUM] = "(hidden Bignum)", [T18_DATA] = "(hidden Data)",
        [T18_ICLASS] = "(iclass)",        [T18_VARMAP] = "(varmap)",
        [T18_SCOPE] = "(scope)",          [T18_NODE] = "(node)",
        [T18_BEING_MADE] = "(being made)"};
    return names[kind & T18_MASK] ? names[kind & T18_MASK] : "(unknown)";
}

char *ruby18_class_name(struct ruby18_reader *reader, VALUE object)
{
    struct ruby18_slot slot = ruby18_read_slot(reader, object);
    if (!ruby18_has_class(&slot))
        return g_strdup(ruby18_kind_name(ruby18_type(&slot)));
    bool is_anonymous = false;
    VALUE klass = slot.klass;
    for (int depth = 0; klass && depth < MAX_ANCESTRY_DEPTH;
         depth++, klass = slot.module.superclass) {
        slot = ruby18_read_slot(reader, klass);
        if (ruby18_type(&slot) != T18_CLASS || slot.flags >> reader->user_shift & 1)
            continue;
        g_autofree char *path = ruby18_module_path(reader, klass);
        if (path)
            return is_anonymous ? g_strdup_printf("(anonymous < %s)", path)
                                : g_steal_pointer(&path);
        is_anonymous = true;
    }
    return g_strdup("(unknown)");
}
