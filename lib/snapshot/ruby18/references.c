#include "process/memory.h"
#include "snapshot/ruby18/reading.h"

static int compare_with_run(const void *key, const void *element)
{
    VALUE object = *(const VALUE *)key;
    const struct slot_run *run = element;
    return object < run->start ? -1 : object - run->start >= run->count * sizeof(*run->slots);
}

static const struct slot_run *find_run(const struct reading *reading, VALUE object, uint64_t *index)
{
    if (!object || object % sizeof(struct ruby18_slot) || !reading->runs->len)
        return NULL;
    const struct slot_run *run =
        bsearch(&object, reading->runs->data, reading->runs->len, sizeof(*run), compare_with_run);
    *index = run ? (object - run->start) / sizeof(*run->slots) : 0;
    return run && ruby18_is_live(run->slots[*index].flags) ? run : NULL;
}

const struct ruby18_slot *find_slot(const struct reading *reading, VALUE object)
{
    uint64_t index;
    const struct slot_run *run = find_run(reading, object, &index);
    return run ? &run->slots[index] : NULL;
}

const struct ruby18_slot *find_typed(const struct reading *reading, VALUE object, uint32_t type)
{
    const struct ruby18_slot *slot = find_slot(reading, object);
    return slot && ruby18_type(slot) == type ? slot : NULL;
}

GArray *read_words(struct reading *reading, uint64_t address, uint64_t count)
{
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t last;
    if (!count || count > reading->budget || count > G_MAXUINT / sizeof(last) ||
        !process_peek(reading->process, address + (count - 1) * sizeof(last), &last, sizeof(last)))
        return words;
    reading->budget -= count;
    g_array_set_size(words, (guint)count);
    if (!process_peek(reading->process, address, words->data, count * sizeof(last)))
        g_array_set_size(words, 0);
    return words;
}

GArray *read_table(struct reading *reading, uint64_t table, uint64_t *size)
{
    uint64_t bytes = 0;
    GArray *entries = ruby18_read_table(reading->reader, table, &bytes);
    reading->budget -= MIN(reading->budget, bytes / sizeof(VALUE));
    if (size)
        *size += bytes;
    return entries;
}

bool reach(struct reading *reading, VALUE value)
{
    uint64_t index;
    const struct slot_run *run = find_run(reading, value, &index);
    if (run && !run->reached[index]) {
        run->reached[index] = true;
        g_array_append_val(reading->reached, value);
    }
    return run != NULL;
}

void refer(struct reading *reading, VALUE value)
{
    if (!reach(reading, value))
        return;
    if (reading->root_kind)
        builder_add_root(reading->builder, reading->root_kind, value);
    else
        builder_add_reference(reading->builder, value);
}

void refer_to_words(struct reading *reading, uint64_t address, uint64_t count)
{
    g_autoptr(GArray) words = read_words(reading, address, count);
    for (guint i = 0; i < words->len; i++)
        refer(reading, g_array_index(words, uint64_t, i));
}

uint64_t refer_to_marked(struct reading *reading, uint64_t function, uint64_t argument,
                         void (*name)(struct reading *, const struct ruby18_entry *))
{
    const struct ruby18_heap_request *request = reading->request;
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
    reading->unwalked += !request->run_marker(request->context, function, argument, marks);
    uint64_t size = 0;
    for (guint i = 0; i < marks->len; i++) {
        const struct mark *mark = &g_array_index(marks, struct mark, i);
        if (mark->kind == MARK_VALUE) {
            refer(reading, mark->first);
        } else if (mark->kind == MARK_FRAME) {
            refer(reading,
                  process_word(reading->process, mark->first + reading->anatomy->frame.node));
        } else if (mark->kind == MARK_RANGE && mark->first < mark->second) {
            refer_to_words(reading, mark->first, (mark->second - mark->first) / sizeof(VALUE));
            size += MIN(mark->second - mark->first, request->memory_size);
        }
        g_autoptr(GArray) entries =
            read_table(reading, mark->kind == MARK_TABLE ? mark->first : 0, &size);
        for (guint k = 0; k < entries->len; k++) {
            const struct ruby18_entry *entry = &g_array_index(entries, struct ruby18_entry, k);
            refer(reading, entry->key);
            refer(reading, entry->value);
            if (name)
                name(reading, entry);
        }
    }
    return size;
}

void name_reference(struct reading *reading, VALUE value, const char *prefix, const char *name)
{
    if (!name || !find_slot(reading, value))
        return;
    g_autofree char *label = g_strconcat(prefix, name, NULL);
    builder_add_name(reading->builder, heap_intern(reading->heap, label), value);
}
