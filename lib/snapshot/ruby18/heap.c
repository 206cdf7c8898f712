#include "base/numbers.h"
#include "process/memory.h"
#include "ruby/ruby18/description.h"
#include "snapshot/ruby18/reading.h"

static void copy_slots(void *context, const struct heap_page_copy *page)
{
    struct slot_run run = {page->slots.start, page->slots.slot_count,
                           g_memdup2(page->bytes, page->end - page->start),
                           g_new0(bool, page->slots.slot_count)};
    g_array_append_val(context, run);
}

static int compare_runs(const void *left, const void *right)
{
    const struct slot_run *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static void run_clear(void *run)
{
    g_free(((struct slot_run *)run)->slots);
    g_free(((struct slot_run *)run)->reached);
}

static void reading_clear(struct reading *reading)
{
    ruby18_reader_destroy(reading->reader);
    heap_builder_destroy(reading->builder);
    g_array_unref(reading->runs);
    g_hash_table_unref(reading->outside_ivars);
    g_hash_table_unref(reading->members);
    g_array_unref(reading->reached);
}

static uint64_t word_in(const struct reading *reading, uint64_t structure, uint64_t index)
{
    return process_word(reading->process, structure + index * sizeof(VALUE));
}

static GArray *read_table_in(struct reading *reading, uint64_t variable)
{
    return read_table(reading, word_in(reading, variable, 0), NULL);
}

static void begin_roots(struct reading *reading, const char *kind)
{
    reading->root_kind = heap_intern(reading->heap, kind);
}

static void refer_to_values(struct reading *reading, uint64_t table)
{
    g_autoptr(GArray) entries = read_table(reading, table, NULL);
    for (guint i = 0; i < entries->len; i++)
        refer(reading, g_array_index(entries, struct ruby18_entry, i).value);
}

/* Reads generic_iv_tbl. The variables of an Integer, a Symbol or nil are roots. */
static void find_outside_ivars(struct reading *reading)
{
    g_autoptr(GArray) entries = read_table_in(reading, reading->anatomy->outside_ivars);
    for (guint i = 0; i < entries->len; i++) {
        const struct ruby18_entry *entry = &g_array_index(entries, struct ruby18_entry, i);
        if (entry->key && entry->key % sizeof(VALUE) == 0)
            g_hash_table_insert(reading->outside_ivars, (void *)entry->key, (void *)entry->value);
        else
            refer_to_values(reading, entry->value);
    }
}

static void name_globals(struct reading *reading)
{
    g_autoptr(GArray) entries = read_table_in(reading, reading->anatomy->globals);
    for (guint i = 0; i < entries->len; i++) {
        const struct ruby18_entry *entry = &g_array_index(entries, struct ruby18_entry, i);
        /* The variable has its value, or the address of a C variable that does. */
        VALUE value = word_in(reading, word_in(reading, entry->value, 0), 1);
        if (!find_slot(reading, value) && value % sizeof(VALUE) == 0)
            value = word_in(reading, value, 0);
        const char *name = ruby18_id_name(reading->reader, entry->key);
        if (name && find_slot(reading, value))
            builder_add_global(reading->builder, heap_intern(reading->heap, name), value);
    }
}

static void add_roots(struct reading *reading)
{
    const struct ruby18_anatomy *anatomy = reading->anatomy;
    begin_roots(reading, "vm");
    for (size_t i = 0; i < RUBY18_ROOT_VARIABLES; i++)
        refer(reading, word_in(reading, anatomy->roots[i], 0));
    refer_to_values(reading, word_in(reading, anatomy->classes_by_name, 0));
    find_outside_ivars(reading);
    for (size_t i = 0; i < RUBY18_ROOT_MARKERS && anatomy->root_markers[i].kind; i++) {
        begin_roots(reading, anatomy->root_markers[i].kind);
        refer_to_marked(reading, anatomy->root_markers[i].function, 0, NULL);
    }
    name_globals(reading);

    begin_roots(reading, "finalizers");
    refer_to_values(reading, word_in(reading, anatomy->finalizers, 0));
    begin_roots(reading, "global_list");
    for (uint64_t link = word_in(reading, anatomy->registered, 0); link && reading->budget;
         link = word_in(reading, link, 1), reading->budget--)
        refer(reading, word_in(reading, word_in(reading, link, 0), 0));

    begin_roots(reading, "machine_context");
    const struct registers *registers = reading->request->registers;
    for (size_t i = 0; i < G_N_ELEMENTS(registers->words); i++)
        refer(reading, registers->words[i]);
    uint64_t top = registers_sp(registers) & ~(sizeof(VALUE) - 1);
    refer_to_words(reading, top, (word_in(reading, anatomy->stack_base, 0) - top) / sizeof(VALUE));
    reading->root_kind = 0;
}

struct ruby18_heap ruby18_heap_read(const struct ruby18_heap_request *request)
{
    const struct ruby18_description *vm = &request->anatomy->vm;
    __attribute__((cleanup(reading_clear))) struct reading reading = {
        .request = request,
        .anatomy = request->anatomy,
        .process = request->process,
        .reader = ruby18_reader_create(request->process, vm),
        .builder = heap_builder_create(),
        .runs = g_array_new(FALSE, FALSE, sizeof(struct slot_run)),
        .reached = g_array_new(FALSE, FALSE, sizeof(VALUE)),
        .outside_ivars = g_hash_table_new(NULL, NULL),
        .members = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        /* In a sound heap each word is read only a few times. A corrupt one could loop. */
        .budget = 16 * request->memory_size / sizeof(VALUE)};
    reading.heap = reading.builder->heap;
    g_array_set_clear_func(reading.runs, run_clear);
    struct ruby18_heap result = {0};
    struct heap_layout layout = {.list = vm->blocks, .block_count = vm->block_count};
    if (!ruby18_blocks_visit(request->process, &layout, copy_slots, reading.runs))
        return result;
    g_array_sort(reading.runs, compare_runs);
    for (guint i = 0; i < reading.runs->len; i++)
        result.slot_bytes +=
            g_array_index(reading.runs, struct slot_run, i).count * sizeof(struct ruby18_slot);

    add_roots(&reading);
    for (guint i = 0; i < reading.reached->len && reading.budget; i++)
        add_object(&reading, g_array_index(reading.reached, VALUE, i));
    struct build_faults faults;
    SCOPED(heap) heap = builder_finish(reading.builder, &faults);
    if (!reading.budget || faults.repeated || !process_is_same_program(request->process))
        return result;
    heap->has_names = true;
    result.heap = g_steal_pointer(&heap);
    result.unwalked = reading.unwalked;
    return result;
}
