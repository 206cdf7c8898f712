/* `memprof leaks` as a page: the answer, the lines to change, and then the holders in tables. */
#include <inttypes.h>

#include "base/escape.h"
#include "render/html/page.h"
#include "views/leaks/leaks.h"
#include "views/leaks/wording.h"

#define SITES_PER_HOLDER 10
#define MAX_HOLDER_CARDS 10

static void append_line(GString *text, char *bytes)
{
    g_autofree char *shown = text_for_terminal(bytes);
    g_string_append_printf(text, "%s%s", text->len ? "\n" : "", shown);
    g_free(bytes);
}

static char *details_of(const struct leak *leak)
{
    GString *text = g_string_new(NULL);
    g_autofree char *store = leak_first_store(leak);
    if (store)
        g_string_printf(text, "It is %s.", store);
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

static void add_holder_row(const struct leak *leak, struct table *holders)
{
    g_autofree char *details = details_of(leak);
    table_add_row(holders);
    table_put_text(holders, "holder", leak->holder);
    table_put_text(holders, "class", leak->class_name);
    table_put_uint(holders, "objects", leak->objects);
    table_put_int(holders, "bytes", leak->bytes + (int64_t)leak->native_bytes);
    table_put_uint(holders, "shared_bytes", leak->shared_bytes);
    table_put_text(holders, "trend", leak_trend_name(leak->trend));
    /* A String's `entries_added` counts bytes, which would mislead in a column of entries. */
    if (!leak->is_string)
        table_put_int(holders, "_entries", leak->entries_added);
    table_put_text(holders, TABLE_DETAILS, details);
}

static void emit_holders(struct page *page, const struct leaks *leaks, const char *title,
                         struct row_range range)
{
    const struct table_column columns[] = {
        {"bytes", "Growth", .unit = UNIT_BYTES},
        {"objects", "New objects", .unit = UNIT_COUNT},
        {"_entries", "Entries added", .unit = UNIT_COUNT},
        {"shared_bytes", "Shared", .unit = UNIT_BYTES},
        {"holder", "Holder", .unit = UNIT_TEXT},
        {"class", "Class", .unit = UNIT_TEXT},
        /* Two dumps show no trend. */
        {leaks->pid ? "trend" : NULL, "Trend", .unit = UNIT_TEXT},
        {0}};
    const char *note = "Growth is what only this holder keeps alive; Shared is kept by others "
                       "too. Click a row for the lines that allocated it.";
    SCOPED(table) holders = table_create();
    for (guint i = range.first; i < range.end; i++)
        add_holder_row(leak_at(leaks, i), holders);
    if (range.first < range.end)
        table_write_html(holders, columns, (struct page_table){title, .note = note}, page);
}

static void emit_sites(struct page *page, const struct leaks *leaks,
                       const struct leaks_shown *shown)
{
    static const struct table_column columns[] = {{"retained_bytes", "Bytes", .unit = UNIT_BYTES},
                                                  {"retained", "Objects", .unit = UNIT_COUNT},
                                                  {"class", "Class", .unit = UNIT_TEXT},
                                                  {"_place", "Site", .unit = UNIT_TEXT},
                                                  {"_holder", "Holder", .unit = UNIT_TEXT},
                                                  {0}};
    SCOPED(table) sites = table_create();
    const struct row_range ranges[] = {shown->growing, shown->bounded, shown->slight};
    for (size_t k = 0; k < G_N_ELEMENTS(ranges); k++) {
        for (guint i = ranges[k].first; i < ranges[k].end; i++)
            leak_add_site_rows(leak_at(leaks, i), G_MAXUINT, sites);
    }
    if (shown->left_out < leaks->rows->len)
        table_write_html(sites, columns, (struct page_table){.title = "Sites"}, page);
}

static void write_facts(struct page *page, const struct leaks *leaks,
                        const struct leaks_shown *shown)
{
    struct facts facts = {.page = page};
    guint left_out = shown->left_out;
    leaks_add_facts(leaks, &facts);
    if (left_out)
        facts_add(&facts, "Left out", "%s holder%s that grew by %s in all; --all shows them",
                  figure_count(left_out).text, plural(left_out),
                  figure_bytes(shown->rest.bytes).text);
    if (leaks->in_flight.objects)
        facts_add(&facts, "Work in progress", "%s new object%s (%s), not counted",
                  figure_count(leaks->in_flight.objects).text, plural(leaks->in_flight.objects),
                  figure_bytes(leaks->in_flight.bytes).text);
    page_end_facts(page);
}

/* Takes the sentence, which may be NULL. */
static void emit_sentence(struct page *page, char *sentence)
{
    if (sentence)
        emit_string(page->data, NULL, sentence);
    g_free(sentence);
}

/* Takes the notes. */
static void emit_notes(struct page *page, GArray *notes)
{
    for (guint i = 0; i < notes->len; i++) {
        const struct note *note = &g_array_index(notes, struct note, i);
        emit_map_begin(page->data, NULL);
        emit_string(page->data, "label", note->label);
        emit_string(page->data, "text", note->text);
        emit_string(page->data, "source", note->source);
        emit_map_end(page->data);
    }
    g_array_unref(notes);
}

void notes_emit_card(struct page *page, char *title, GArray *notes, GArray *more)
{
    emit_map_begin(page->data, NULL);
    emit_string(page->data, "title", title);
    emit_list_begin(page->data, "notes");
    emit_notes(page, notes);
    if (more)
        emit_notes(page, more);
    emit_list_end(page->data);
    emit_map_end(page->data);
    g_free(title);
}

void leaks_emit_cards(struct page *page, const struct leaks *leaks, guint holders)
{
    for (guint i = 0; i < MIN(holders, MAX_HOLDER_CARDS); i++) {
        const struct leak *leak = leak_at(leaks, i);
        notes_emit_card(page, leak_headline(leaks, leak), leak_notes(leaks, leak),
                        leak_gain_notes(leak));
    }
    for (guint i = 0; i < leaks->findings->len; i++) {
        const struct leak_finding *finding = finding_at(leaks, i);
        notes_emit_card(page, finding_headline(leaks, finding), finding_notes(finding), NULL);
    }
}

/* What to say when nothing leaks, or else NULL. */
static char *sentence_of_no_leak(const struct leaks *leaks)
{
    if (leaks->significant || leaks->findings->len || leaks->outside_bytes)
        return NULL;
    if (!leaks->bounded)
        return g_strdup("No leak was found. One shows only while the process does the work that "
                        "causes it.");
    g_autofree char *headline = leak_headline(leaks, leak_at(leaks, 0));
    return g_strdup_printf("No leak was found. %s.", headline);
}

static void emit_answer(struct page *page, const struct leaks *leaks, struct row_range growing)
{
    emit_list_begin(page->data, "answer");
    emit_sentence(page, leaks_summary(leaks));
    emit_sentence(page, sentence_of_no_leak(leaks));
    emit_sentence(page, leaks_sentence_of_outside(leaks));
    emit_sentence(page, leaks_sentence_of_limit(leaks));
    emit_sentence(page, leaks_sentence_of_window(leaks));
    emit_list_end(page->data);
    emit_list_begin(page->data, "cards");
    leaks_emit_cards(page, leaks, growing.end);
    emit_list_end(page->data);
}

void leaks_emit_sections(struct page *page, const struct leaks_view *view)
{
    const struct leaks *leaks = view->leaks;
    struct leaks_shown shown = leaks_select(view, 0);
    emit_holders(page, leaks, "Growing", shown.growing);
    emit_holders(page, leaks, "Bounded", shown.bounded);
    emit_holders(page, leaks, "Grew slightly", shown.slight);
    emit_sites(page, leaks, &shown);
}

struct error *leaks_write_html(const struct leaks_view *view, FILE *out)
{
    const struct leaks *leaks = view->leaks;
    struct leaks_shown shown = leaks_select(view, 0);
    g_autofree char *verdict = leaks_verdict(leaks);
    verdict[0] = g_ascii_toupper(verdict[0]);

    struct page page;
    TRY(page_begin(&page, verdict, view->warnings, out));
    write_facts(&page, leaks, &shown);
    emit_answer(&page, leaks, shown.growing);
    emit_list_begin(page.data, "sections");
    leaks_emit_sections(&page, view);
    emit_list_end(page.data);
    return page_end(&page);
}
