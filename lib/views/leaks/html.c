/* `memprof leaks` as a page: the holders, and the lines that allocated what they hold. */
#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"
#include "render/html/page.h"
#include "views/leaks/leaks.h"

#define SITES_PER_HOLDER 10

static const struct leak *leak_at(const struct leaks *leaks, guint index)
{
    return &g_array_index(leaks->rows, struct leak, index);
}

static void append_line(GString *text, char *bytes)
{
    g_autofree char *shown = text_for_terminal(bytes);
    g_string_append_printf(text, "%s%s", text->len ? "\n" : "", shown);
    g_free(bytes);
}

static char *details_of(const struct leak *leak)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(leak->sites->len, SITES_PER_HOLDER); i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        g_autofree char *place = leak_site_place(site);
        append_line(text, g_strdup_printf("%9s  %s  %s", figure_count(site->retained).text,
                                          site->class_name, place));
    }
    if (leak->sites->len > SITES_PER_HOLDER)
        append_line(text, g_strdup_printf("The table of sites has %s more.",
                                          figure_count(leak->sites->len - SITES_PER_HOLDER).text));
    if (leak->shared_objects)
        append_line(text, g_strdup_printf("It shares %s new object%s (%s) with:",
                                          figure_count(leak->shared_objects).text,
                                          plural(leak->shared_objects),
                                          figure_bytes(leak->shared_bytes).text));
    for (guint i = 0; leak->shared_objects && i < leak->shared_with->len; i++)
        append_line(text, g_strconcat("  ", leak->shared_with->pdata[i], NULL));
    if (leak->holders > 1)
        append_line(text, g_strdup_printf("%s holders have this name. One is at 0x%" PRIx64 ".",
                                          figure_count(leak->holders).text, leak->address));
    else if (leak->address)
        append_line(text, g_strdup_printf("It is at 0x%" PRIx64 ".", leak->address));
    return g_string_free(text, FALSE);
}

static void emit_holders(struct page *page, const struct leaks *leaks, const char *title,
                         guint first, guint end)
{
    static const struct table_column columns[] = {{"bytes", "Growth", .unit = UNIT_BYTES},
                                                  {"objects", "New objects", .unit = UNIT_COUNT},
                                                  {"_entries", "Entries added", .unit = UNIT_COUNT},
                                                  {"shared_bytes", "Shared", .unit = UNIT_BYTES},
                                                  {"holder", "Holder", .unit = UNIT_TEXT},
                                                  {"class", "Class", .unit = UNIT_TEXT},
                                                  {0}};
    const char *note = "Growth is what only this holder keeps alive; Shared is kept by others "
                       "too. Click a row for the lines that allocated it.";
    SCOPED(table) holders = table_create();
    for (guint i = first; i < end; i++) {
        g_autofree char *details = details_of(leak_at(leaks, i));
        leak_add_row(leak_at(leaks, i), holders);
        table_put_text(holders, TABLE_DETAILS, details);
    }
    if (first < end)
        table_write_html(holders, columns, (struct page_table){title, .note = note}, page);
}

static void emit_sites(struct page *page, const struct leaks *leaks, guint count)
{
    static const struct table_column columns[] = {{"retained_bytes", "Bytes", .unit = UNIT_BYTES},
                                                  {"retained", "Objects", .unit = UNIT_COUNT},
                                                  {"class", "Class", .unit = UNIT_TEXT},
                                                  {"_place", "Site", .unit = UNIT_TEXT},
                                                  {"_holder", "Holder", .unit = UNIT_TEXT},
                                                  {0}};
    SCOPED(table) sites = table_create();
    for (guint i = 0; i < count; i++)
        leak_add_site_rows(leak_at(leaks, i), G_MAXUINT, sites);
    if (count > 0)
        table_write_html(sites, columns, (struct page_table){.title = "Sites"}, page);
}

static void write_facts(struct page *page, const struct leaks *leaks, guint shown)
{
    struct facts facts = {.page = page};
    guint left_out = leaks->rows->len - shown;
    leaks_add_facts(leaks, &facts);
    if (left_out)
        facts_add(&facts, "Left out", "%s holder%s that grew by %s in all; --all shows them",
                  figure_count(left_out).text, plural(left_out),
                  figure_bytes(leaks_rest(leaks, shown).bytes).text);
    if (leaks->in_flight.objects)
        facts_add(&facts, "Work in progress", "%s new object%s (%s), not counted",
                  figure_count(leaks->in_flight.objects).text, plural(leaks->in_flight.objects),
                  figure_bytes(leaks->in_flight.bytes).text);
    page_end_facts(page);
}

struct error *leaks_write_html(const struct leaks_view *view, FILE *out)
{
    const struct leaks *leaks = view->leaks;
    guint shown = leaks_shown(view, 0);
    guint growing = MIN(shown, leaks->significant);
    g_autofree char *verdict = leaks_sentence_of_verdict(leaks);
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    verdict[0] = g_ascii_toupper(verdict[0]);

    struct page page;
    TRY(page_begin(&page, verdict, view->warnings, out));
    write_facts(&page, leaks, shown);
    if (outside)
        emit_string(page.data, "remark", outside);
    emit_list_begin(page.data, "sections");
    emit_holders(&page, leaks, "Growing", 0, growing);
    emit_holders(&page, leaks, "Grew slightly", growing, shown);
    emit_sites(&page, leaks, shown);
    emit_list_end(page.data);
    return page_end(&page);
}
