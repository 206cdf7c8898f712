#include "base/escape.h"
#include "views/leaks/leaks.h"
#include "views/leaks/wording.h"

#define DEFAULT_TOP 10
#define SITES_SHOWN 5
#define FACT_WIDTH 9
#define INDENT "   "
#define LABEL_WIDTH 15

/* Takes the sentence, which may be NULL. */
static void write_sentence(const struct terminal *terminal, const char *lead, enum style style,
                           char *sentence)
{
    if (sentence)
        terminal_line(terminal, lead, style, "%s", sentence);
    g_free(sentence);
}

static void write_header(const struct leaks *leaks, const struct terminal *terminal)
{
    bool grows = leaks->significant || leaks->findings->len || leaks->outside_bytes;
    leaks_add_facts(leaks, &(struct facts){.out = terminal->out, .name_width = FACT_WIDTH});
    write_sentence(terminal, "Verdict  ", grows ? STYLE_BAD : STYLE_GOOD, leaks_verdict(leaks));
    write_sentence(terminal, "Limit    ", STYLE_WARNING, leaks_sentence_of_limit(leaks));
    write_sentence(terminal, "Caution  ", STYLE_WARNING, leaks_sentence_of_window(leaks));
}

/* Takes the notes. */
static void write_notes(GArray *notes, const struct terminal *terminal)
{
    for (guint i = 0; i < notes->len; i++) {
        const struct note *note = &g_array_index(notes, struct note, i);
        g_autofree char *lead = g_strdup_printf(INDENT "%-*s", LABEL_WIDTH, note->label);
        terminal_line(terminal, lead, note->is_aside ? STYLE_DIM : STYLE_PLAIN, "%s%s%s",
                      note->text, note->source ? "  " : "", note->source ? note->source : "");
    }
    g_array_unref(notes);
}

static void write_sites(const struct leak *leak, const struct terminal *terminal)
{
    static const struct table_column columns[] = {{"_indent", .fallback = INDENT},
                                                  {"retained", .unit = UNIT_COUNT},
                                                  {"class", .unit = UNIT_TEXT},
                                                  {"_place", .style = STYLE_DIM},
                                                  {0}};
    SCOPED(table) sites = table_create();
    leak_add_site_rows(leak, SITES_SHOWN, sites);
    if (leak->sites->len)
        terminal_line(terminal, INDENT "allocated at", STYLE_PLAIN, "%s", "");
    table_write_text(sites, columns, terminal->out);
    if (leak->sites->len > SITES_SHOWN)
        terminal_line(terminal, INDENT "  ", STYLE_DIM, "and %s more site%s",
                      figure_count(leak->sites->len - SITES_SHOWN).text,
                      plural(leak->sites->len - SITES_SHOWN));
}

/* Takes the headline. */
static void write_headline(const struct terminal *terminal, guint number, enum style style,
                           char *headline)
{
    g_autofree char *lead = g_strdup_printf("%u. ", number);
    fputc('\n', terminal->out);
    write_sentence(terminal, lead, style, headline);
}

static void write_leaks(const struct leaks *leaks, struct row_range range, guint *number,
                        const struct terminal *terminal)
{
    for (guint i = range.first; i < range.end; i++) {
        const struct leak *leak = leak_at(leaks, i);
        write_headline(terminal, ++*number, leak->significant ? STYLE_NAME : STYLE_DIM,
                       leak_headline(leaks, leak));
        write_notes(leak_notes(leaks, leak), terminal);
        write_notes(leak_gain_notes(leak), terminal);
        write_sites(leak, terminal);
    }
}

static void write_heading(const struct terminal *terminal, const char *heading)
{
    fputc('\n', terminal->out);
    terminal_line(terminal, NULL, STYLE_HEADING, "%s", heading);
}

static void write_bounded(const struct leaks *leaks, struct row_range range,
                          const struct terminal *terminal)
{
    if (range.first < range.end)
        write_heading(terminal, "Bounded, so not counted as leaks:");
    for (guint i = range.first; i < range.end; i++) {
        const struct leak *leak = leak_at(leaks, i);
        g_autofree char *headline = leak_headline(leaks, leak);
        g_autofree char *pids = pids_text(leak->pids);
        bool is_cluster = leaks->pids->len > 1;
        terminal_line(terminal, INDENT, STYLE_PLAIN, "%s%s%s", headline, is_cluster ? ", in " : "",
                      is_cluster ? pids : "");
        write_sentence(terminal, INDENT "  ", STYLE_DIM, leak_first_store(leak));
    }
}

static void write_footer(const struct leaks *leaks, const struct leaks_shown *shown,
                         const struct terminal *terminal)
{
    guint left_out = shown->left_out;
    bool none_shown = left_out == leaks->rows->len;
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    if (left_out || leaks->in_flight.objects || outside)
        fputc('\n', terminal->out);
    if (left_out)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "%s%s holder%s grew by %s in all; see --all --top %u.",
                      figure_count(left_out).text, none_shown ? "" : " more", plural(left_out),
                      figure_bytes(shown->rest.bytes).text, leaks->rows->len);
    const struct leak *largest = left_out && none_shown ? leak_at(leaks, 0) : NULL;
    if (largest && largest->bytes > 0 && largest->holder) {
        g_autofree char *holder = text_for_terminal(largest->holder);
        terminal_line(terminal, NULL, STYLE_DIM, "The most, %s, went to %s.",
                      figure_bytes((uint64_t)largest->bytes).text, holder);
    }
    if (leaks->in_flight.objects)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "Work in progress held %s new object%s (%s); that is not counted.",
                      figure_count(leaks->in_flight.objects).text, plural(leaks->in_flight.objects),
                      figure_bytes(leaks->in_flight.bytes).text);
    if (outside)
        terminal_line(terminal, NULL, STYLE_WARNING, "%s", outside);
}

void leaks_write_text(const struct leaks_view *view, FILE *out)
{
    const struct leaks *leaks = view->leaks;
    struct terminal terminal = terminal_of(out);
    struct leaks_shown shown = leaks_select(view, DEFAULT_TOP);
    guint number = 0;
    write_header(leaks, &terminal);
    write_leaks(leaks, shown.growing, &number, &terminal);
    for (guint i = 0; i < leaks->findings->len; i++) {
        const struct leak_finding *finding = finding_at(leaks, i);
        write_headline(&terminal, ++number, STYLE_WARNING, finding_headline(leaks, finding));
        write_notes(finding_notes(finding), &terminal);
    }
    write_bounded(leaks, shown.bounded, &terminal);
    if (shown.slight.first < shown.slight.end)
        write_heading(&terminal, "Grew too little to judge:");
    write_leaks(leaks, shown.slight, &number, &terminal);
    write_footer(leaks, &shown, &terminal);
}
