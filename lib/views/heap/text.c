/* `memprof heap` as text: the answer, the parts of the RSS, the holders, the classes, the waste. */
#include "base/escape.h"
#include "render/document.h"
#include "render/figures.h"
#include "render/grid.h"
#include "render/table.h"
#include "views/heap/tables.h"
#include "views/heap/wording.h"

#define DEFAULT_TOP 10
#define FACT_WIDTH 9
/* Without --top or --depth, a holder needs this part of the heap: at the top, and further down. */
#define MIN_SHARE_AT_TOP 500
#define MIN_SHARE_BELOW 50

struct outline {
    const struct heap_view *view;
    const struct heap *heap;
    uint64_t total;
    struct grid *grid;
};

/* Takes the title. `totals` is NULL for a note under a holder. */
static void add_line(const struct outline *outline, const struct heap_totals *totals, size_t level,
                     enum style style, char *title)
{
    struct grid *grid = outline->grid;
    g_autofree char *indented = g_strdup_printf("%*s%s", (int)level * 2, "", title);
    grid_add(grid, totals ? figure_bytes(totals->bytes).text : "");
    grid_add(grid, totals ? figure_share(totals->bytes, outline->total).text : "");
    grid_add(grid, totals ? figure_count(totals->objects).text : "");
    grid_add_name(grid, style, indented);
    g_free(title);
}

static bool is_default(const struct heap_view *view)
{
    return !view->top && !view->depth;
}

static guint children_shown(const struct outline *outline, const struct tree_row *row, size_t level)
{
    const struct heap_view *view = outline->view;
    uint64_t min_bytes =
        touched_bytes(view->holdings->tree->root) / (level ? MIN_SHARE_BELOW : MIN_SHARE_AT_TOP);
    if (level ? view->depth : view->top)
        min_bytes = 0;
    guint count = 0;
    while (level < given_or(view->depth, SIZE_MAX) &&
           count < MIN(row->children->len, given_or(view->top, DEFAULT_TOP)) &&
           ((const struct tree_row *)row->children->pdata[count])->retained.bytes >= min_bytes)
        count++;
    return count;
}

/* A single object that only leads to the next needs no line, since the next one's name has it. */
static const struct tree_row *skip_corridor(const struct tree_row *row)
{
    while (row->count == 1 && row->children->len && !row->shared_with->len) {
        const struct tree_row *child = row->children->pdata[0];
        if (child->count > 1 || child->retained.bytes < row->retained.bytes / 20 * 19)
            break;
        row = child;
    }
    return row;
}

static void add_holder(const struct outline *outline, const struct tree_row *row, size_t level)
{
    g_autofree char *kind = holder_kind(outline->heap, row);
    add_line(outline, &row->retained, level, level ? STYLE_PLAIN : STYLE_NAME,
             g_strconcat(row->name, *kind ? "  " : "", kind, NULL));
    for (guint i = 0; i < row->shared_with->len; i++)
        add_line(outline, NULL, level + 1, STYLE_DIM,
                 g_strconcat("also held by ", row->shared_with->pdata[i], NULL));
    guint shown = children_shown(outline, row, level + 1);
    if (holder_contents_add_something(row) && (!level || !shown)) {
        g_autofree char *contents = holder_contents(outline->heap, row);
        add_line(outline, NULL, level + 1, STYLE_DIM, g_strconcat("has ", contents, NULL));
    }
    for (guint i = 0; i < shown; i++) {
        const struct tree_row *child = row->children->pdata[i];
        add_holder(outline, is_default(outline->view) ? skip_corridor(child) : child, level + 1);
    }
}

static void write_holders(const struct heap_view *view, FILE *out)
{
    const struct tree_row *root = view->holdings->tree->root;
    SCOPED(grid)
    grid =
        grid_create_headed((const char *const[]){"RETAINED", "SHARE", "OBJECTS", "HOLDER", NULL});
    struct outline outline = {view, view->holdings->heap, root->retained.bytes, grid};
    struct heap_totals rest = root->retained;
    guint shown = children_shown(&outline, root, 0);
    for (guint i = 0; i < shown; i++) {
        const struct tree_row *row = root->children->pdata[i];
        add_holder(&outline, row, 0);
        rest.objects -= row->retained.objects;
        rest.bytes -= row->retained.bytes;
    }
    uint64_t others = root->children->len - shown + root->left_out;
    if (others)
        add_line(&outline, &rest, 0, STYLE_DIM,
                 g_strdup_printf("%s smaller holder%s", figure_count(others).text, plural(others)));
    fputc('\n', out);
    grid_write(grid, out);
}

void heap_write_text(const struct heap_view *view, FILE *out)
{
    const struct holdings *holdings = view->holdings;
    struct terminal terminal = terminal_of(out);
    size_t top = given_or(view->top, DEFAULT_TOP);
    heap_add_facts(view, &(struct facts){.out = out, .name_width = FACT_WIDTH});
    g_autofree char *answer = heap_answer(view);
    g_autofree char *safe_answer = text_for_terminal(answer);
    terminal_line(&terminal, "Answer   ", STYLE_WARNING, "%s", safe_answer);

    if (holdings->has_memory)
        table_write_once(table_of_memory(holdings, true), heap_memory_columns, out);
    write_holders(view, out);
    table_write_once(table_of_classes(holdings->heap, holdings->tree->root->classes, top),
                     heap_class_columns, out);
    g_autofree char *advice = waste_advice(holdings);
    if (advice) {
        table_write_once(table_of_waste(holdings, top, min_waste_shown(holdings)),
                         heap_waste_columns, out);
        terminal_line(&terminal, NULL, STYLE_DIM, "%s", advice);
    }
    g_autoptr(GPtrArray) remarks = heap_remarks(view);
    for (guint i = 0; i < remarks->len; i++) {
        if (!i)
            fputc('\n', out);
        terminal_line(&terminal, NULL, STYLE_DIM, "%s", (const char *)remarks->pdata[i]);
    }
}
