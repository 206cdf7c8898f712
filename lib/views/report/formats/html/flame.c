/* The stacks of the flame graph, as FlameData in page/data.js. */

#include "analysis/counts.h"
#include "analysis/gem.h"
#include "analysis/samples.h"
#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"

enum frame_kind {
    KIND_APP,
    KIND_GEM,
    KIND_STDLIB,
    KIND_NATIVE,
    KIND_OBJECT,
    KIND_OTHER,
};

struct numbers {
    GString *json;
    guint rows;
};

struct writer {
    struct catalog *catalog;
    GPtrArray *names;
    struct numbers frames, nodes;
    /* Each gives one more than the index of a thing that has been written. */
    GHashTable *name_numbers;
    GTree *site_numbers;
    guint *frame_numbers;
    guint *node_numbers;
    GPtrArray *pending;
};

static void append_number(GString *json, int64_t number)
{
    char digits[24];
    char *start = digits + sizeof(digits);
    for (uint64_t left = (uint64_t)ABS(number); start == digits + sizeof(digits) || left;
         left /= 10)
        *--start = (char)('0' + left % 10);
    if (number < 0)
        *--start = '-';
    *--start = json->len ? ',' : '[';
    g_string_append_len(json, start, digits + sizeof(digits) - start);
}

/* Returns the new row's index. */
static guint append_row(struct numbers *list, const int64_t *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        append_number(list->json, row[i]);
    return list->rows++;
}

static void emit_numbers(struct page *page, const char *key, struct numbers *list)
{
    g_string_append(list->json, list->rows ? "]" : "[]");
    emit_verbatim(page->data, key, list->json->str);
    g_string_free(list->json, TRUE);
}

static guint name_index(struct writer *writer, const char *text)
{
    const struct name *name = catalog_intern(writer->catalog, text);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->name_numbers, name));
    if (!number) {
        g_ptr_array_add(writer->names, name->shown);
        number = writer->names->len;
        g_hash_table_insert(writer->name_numbers, (void *)name, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* Returns one more than its index. `file` is NULL if it has no place. */
static guint add_frame(struct writer *writer, enum frame_kind kind, const struct name *title,
                       const struct name *file, int32_t line)
{
    g_autofree char *place = file ? text_of_place(file, line) : NULL;
    int64_t row[5] = {kind};
    row[1] = name_index(writer, title->shown);
    row[2] = name_index(writer, file ? file->shortened : "");
    row[3] = name_index(writer, place ? place : "");
    row[4] = name_index(writer, (file ? catalog_gem(writer->catalog, file) : title)->shown);
    return append_row(&writer->frames, row, G_N_ELEMENTS(row)) + 1;
}

static enum frame_kind kind_of(struct catalog *catalog, const struct frame *frame)
{
    if (frame->module)
        return KIND_NATIVE;
    if (!*frame->file->bytes || g_str_equal(frame->file->bytes, NO_RUBY_FRAME))
        return KIND_OTHER;
    if (frame->in_app)
        return KIND_APP;
    return g_str_equal(catalog_gem(catalog, frame->file)->bytes, GEM_STDLIB) ? KIND_STDLIB
                                                                             : KIND_GEM;
}

static guint frame_index(struct writer *writer, const struct frame *frame)
{
    guint *number = &writer->frame_numbers[frame->id];
    if (!*number) {
        enum frame_kind kind = kind_of(writer->catalog, frame);
        bool has_place = kind != KIND_OTHER && *frame->file->bytes;
        *number = add_frame(writer, kind, catalog_frame_title(writer->catalog, frame),
                            has_place ? frame->file : NULL, frame->line);
    }
    return *number - 1;
}

static guint site_index(struct writer *writer, const struct group *site)
{
    guint number = GPOINTER_TO_UINT(g_tree_lookup(writer->site_numbers, site));
    if (!number) {
        const struct name *file = site->place == site->class_name ? NULL : site->place;
        number = add_frame(writer, KIND_OBJECT, site->class_name, file, site->line);
        g_tree_insert(writer->site_numbers, (void *)site, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static guint node_index(struct writer *writer, const struct stack *stack)
{
    for (; stack && !writer->node_numbers[stack->id]; stack = stack->caller)
        g_ptr_array_add(writer->pending, (void *)stack);
    guint node = stack ? writer->node_numbers[stack->id] - 1 : 0;
    while (writer->pending->len > 0) {
        stack = g_ptr_array_steal_index_fast(writer->pending, writer->pending->len - 1);
        node = append_row(&writer->nodes, (int64_t[]){node, frame_index(writer, stack->frame)}, 2);
        writer->node_numbers[stack->id] = node + 1;
    }
    return node;
}

static void emit_samples(struct writer *writer, struct page *page, const char *key,
                         const GArray *samples)
{
    struct numbers list = {g_string_new(NULL), 0};
    for (guint i = 0; i < samples->len; i++) {
        const struct group *sample = &g_array_index(samples, struct group, i);
        int64_t row[3 + SORT_COUNT] = {node_index(writer, sample->stack), -1, -1};
        if (sample->class_name)
            row[1] = site_index(writer, sample);
        if (sample->stack && sample->stack->app_frame)
            row[2] = frame_index(writer, sample->stack->app_frame);
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
            row[3 + measure] = count_signed(sample->counts[measure]);
        append_row(&list, row, G_N_ELEMENTS(row));
    }
    emit_numbers(page, key, &list);
}

static void emit_stacks(struct catalog *catalog, struct page *page, const GArray *objects,
                        const GArray *native)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GTree) site_numbers = g_tree_new(group_compare_sites);
    g_autofree guint *frame_numbers = g_new0(guint, catalog_frame_limit(catalog));
    g_autofree guint *node_numbers = g_new0(guint, catalog_stack_limit(catalog));
    struct writer writer = {
        catalog,      names,        {g_string_new(NULL), 0}, {g_string_new(NULL), 0},
        name_numbers, site_numbers, frame_numbers,           node_numbers,
        pending};
    append_row(&writer.nodes, (int64_t[]){0, 0}, 2);

    emit_samples(&writer, page, "objects", objects);
    emit_samples(&writer, page, "native", native);
    emit_numbers(page, "nodes", &writer.nodes);
    emit_numbers(page, "frames", &writer.frames);
    emit_list_begin(page->data, "names");
    for (guint i = 0; i < names->len; i++)
        emit_string(page->data, NULL, names->pdata[i]);
    emit_list_end(page->data);
}

static const char *note_on(const struct totals *totals, bool is_native)
{
    if (is_native)
        return NATIVE_NOTE;
    if (totals->sampled)
        return "~ marks an estimate, scaled up from samples.";
    if (totals->stacks_sampled)
        return "~ marks an estimate: each line's exact count is shared out among the stacks that "
               "were sampled there.";
    return NULL;
}

static void emit_measure(struct page *page, const struct totals *totals, enum report_sort measure,
                         bool is_native)
{
    emit_map_begin(page->data, NULL);
    page_quantity(page, "quantity",
                  is_native ? native_quantity_of(measure) : quantity_of(measure, totals->sampled));
    emit_string(page->data, "samples", is_native ? "native" : "objects");
    emit_int(page->data, "value", measure);
    if (note_on(totals, is_native))
        emit_string(page->data, "note", note_on(totals, is_native));
    emit_map_end(page->data);
}

static void emit_measures(const struct report *report, struct page *page, bool has_native)
{
    const struct totals *totals = &report->totals;
    int count = 0, first = 0;
    emit_list_begin(page->data, "measures");
    for (size_t i = 0; i < SORT_COUNT; i++) {
        if (!totals->known[measures_in_order[i]])
            continue;
        first = measures_in_order[i] == report->options.sort ? count : first;
        count++;
        emit_measure(page, totals, measures_in_order[i], false);
    }
    if (has_native) {
        emit_measure(page, totals, SORT_ALLOCATED_BYTES, true);
        emit_measure(page, totals, SORT_BYTES, true);
    }
    if (report->options.native)
        first = count + (html_native_measure(&report->options) == SORT_BYTES);
    emit_list_end(page->data);
    emit_int(page->data, "measure", first);
}

/* Gives each stack the site that the tables count it under, so that a row can find it. */
static GArray *native_samples(const struct report *report)
{
    GArray *samples = groups_collect_native(report->profile, report->catalog, BY_STACK);
    for (guint i = 0; i < samples->len; i++) {
        struct group *sample = &g_array_index(samples, struct group, i);
        struct group site = group_of_native(report->catalog, sample->stack, BY_SITE);
        sample->place = site.place;
        sample->line = site.line;
        sample->class_name = site.class_name;
    }
    return samples;
}

void html_write_flame(const struct report *report, struct page *page)
{
    g_autoptr(GArray) objects = samples_collect(report->profile, report->catalog);
    g_autoptr(GArray) native = native_samples(report);
    if (objects->len == 0 && native->len == 0)
        return;
    emit_map_begin(page->data, "flame");
    emit_measures(report, page, profile_has_native(report->profile));
    emit_stacks(report->catalog, page, objects, native);
    emit_map_end(page->data);
}
