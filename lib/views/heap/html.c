/* `memprof heap` as a page. render/html/page/holders.js shows its bar and its tree. */
#include "render/figures.h"
#include "views/heap/tables.h"
#include "views/heap/wording.h"

#define DEFAULT_TOP 50

/* Takes the text. */
static void emit_owned(struct page *page, const char *key, char *text)
{
    page_name(page, key, text);
    g_free(text);
}

static void emit_holder(struct page *page, const char *key, const struct heap_view *view,
                        const struct tree_row *row, size_t levels)
{
    const struct heap *heap = view->holdings->heap;
    guint shown = levels ? (guint)MIN(row->children->len, given_or(view->top, DEFAULT_TOP)) : 0;
    uint64_t rest_bytes = row->left_out_bytes;
    emit_map_begin(page->data, key);
    page_name(page, "name", row->name);
    emit_owned(page, "kind", holder_kind(heap, row));
    emit_owned(page, "contents", holder_contents(heap, row));
    emit_uint(page->data, "objects", row->retained.objects);
    emit_uint(page->data, "bytes", row->retained.bytes);
    if (row->largest)
        emit_string(page->data, "address",
                    figure_address(heap_at(heap, row->largest)->address).text);
    emit_list_begin(page->data, "sharedWith");
    for (guint i = 0; i < row->shared_with->len; i++)
        page_name(page, NULL, row->shared_with->pdata[i]);
    emit_list_end(page->data);
    emit_list_begin(page->data, "children");
    for (guint i = 0; i < row->children->len; i++) {
        const struct tree_row *child = row->children->pdata[i];
        if (i < shown)
            emit_holder(page, NULL, view, child, levels - 1);
        else
            rest_bytes += child->retained.bytes;
    }
    emit_list_end(page->data);
    emit_uint(page->data, "leftOut", row->left_out + row->children->len - shown);
    emit_uint(page->data, "leftOutBytes", rest_bytes);
    emit_map_end(page->data);
}

static void emit_parts(struct page *page, const struct memory_parts *memory)
{
    emit_list_begin(page->data, "parts");
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        emit_map_begin(page->data, NULL);
        emit_string(page->data, "name", memory_part_meaning(part));
        emit_uint(page->data, "bytes", memory->bytes[part]);
        emit_map_end(page->data);
    }
    emit_list_end(page->data);
}

static void emit_sections(struct page *page, const struct heap_view *view)
{
    const struct holdings *holdings = view->holdings;
    size_t top = given_or(view->top, SIZE_MAX);
    SCOPED(table) classes = table_of_classes(holdings->heap, holdings->tree->root->classes, top);
    SCOPED(table) waste = table_of_waste(holdings, top, min_waste_shown(holdings));
    g_autofree char *advice = waste_advice(holdings);
    emit_list_begin(page->data, "sections");
    table_write_html(classes, heap_class_columns, (struct page_table){.title = "Classes"}, page);
    if (advice)
        table_write_html(waste, heap_waste_columns, (struct page_table){"Waste", .note = advice},
                         page);
    emit_list_end(page->data);
}

struct error *heap_write_html(const struct heap_view *view, FILE *out)
{
    const struct holdings *holdings = view->holdings;
    g_autofree char *title = holdings->has_memory
                                 ? g_strdup_printf("Why process %d takes %s", holdings->pid,
                                                   figure_bytes(holdings->memory.rss).text)
                                 : g_strdup("What the heap holds");
    struct page page;
    TRY(page_begin(&page, title, view->warnings, out));
    heap_add_facts(view, &(struct facts){.page = &page});
    page_end_facts(&page);
    emit_list_begin(page.data, "answer");
    emit_owned(&page, NULL, heap_answer(view));
    emit_list_end(page.data);
    g_autoptr(GPtrArray) remarks = heap_remarks(view);
    g_ptr_array_add(remarks, NULL);
    emit_owned(&page, "remark", g_strjoinv(" ", (char **)remarks->pdata));
    if (holdings->has_memory)
        emit_parts(&page, &holdings->memory);
    emit_holder(&page, "holders", view, holdings->tree->root, given_or(view->depth, SIZE_MAX));
    emit_sections(&page, view);
    return page_end(&page);
}
