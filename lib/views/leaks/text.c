#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"
#include "views/leaks/leaks.h"

#define DEFAULT_TOP 10
#define SITES_SHOWN 5
#define FACT_WIDTH 9
#define INDENT "   "

static void write_header(const struct leaks *leaks, const struct terminal *terminal)
{
    g_autofree char *verdict = leaks_sentence_of_verdict(leaks);
    leaks_add_facts(leaks, &(struct facts){.out = terminal->out, .name_width = FACT_WIDTH});
    terminal_line(terminal, "Verdict  ",
                  leaks->significant || leaks->outside_bytes ? STYLE_BAD : STYLE_GOOD, "%s",
                  verdict);
}

static void write_growth(const struct leak *leak, const struct terminal *terminal)
{
    g_autofree char *class_name = text_for_terminal(leak->class_name);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%c%s, %s new object%s", leak->bytes < 0 ? '-' : '+',
                    figure_bytes((uint64_t)ABS(leak->bytes)).text, figure_count(leak->objects).text,
                    plural(leak->objects));
    if (leak->entries_added > 0)
        g_string_append_printf(line, ", %s %s added",
                               figure_count((uint64_t)leak->entries_added).text,
                               leak->is_string            ? "bytes"
                               : leak->entries_added == 1 ? "entry"
                                                          : "entries");
    if (leak->holders > 1)
        g_string_append_printf(line, "; %s holders", figure_count(leak->holders).text);
    if (leak->address)
        g_string_append_printf(line, "%s %s 0x%" PRIx64, leak->holders > 1 ? ", such as" : ";",
                               class_name, leak->address);
    terminal_line(terminal, INDENT, STYLE_PLAIN, "%s", line->str);
    if (!leak->shared_objects)
        return;
    g_autofree char *other = text_for_terminal(leak->shared_with->pdata[0]);
    terminal_line(terminal, INDENT, STYLE_PLAIN, "and %s in %s new object%s that %s%s also holds",
                  figure_bytes(leak->shared_bytes).text, figure_count(leak->shared_objects).text,
                  plural(leak->shared_objects), other,
                  leak->shared_with->len > 1 ? " or another" : "");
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
    table_write_text(sites, columns, terminal->out);
    if (leak->sites->len > SITES_SHOWN)
        terminal_line(terminal, INDENT "  ", STYLE_DIM, "and %s more site%s",
                      figure_count(leak->sites->len - SITES_SHOWN).text,
                      plural(leak->sites->len - SITES_SHOWN));
}

static void write_footer(const struct leaks *leaks, guint shown, const struct terminal *terminal)
{
    guint left_out = leaks->rows->len - shown;
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    if (left_out || leaks->in_flight.objects || outside)
        fputc('\n', terminal->out);
    if (left_out)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "%s%s holder%s grew by %s in all; see --all --top %u.",
                      figure_count(left_out).text, shown ? " more" : "", plural(left_out),
                      figure_bytes(leaks_rest(leaks, shown).bytes).text, leaks->rows->len);
    const struct leak *largest = &g_array_index(leaks->rows, struct leak, 0);
    if (left_out && !shown && largest->bytes > 0) {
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
    struct terminal terminal = terminal_of(out);
    write_header(view->leaks, &terminal);
    guint shown = leaks_shown(view, DEFAULT_TOP);
    for (guint i = 0; i < shown; i++) {
        const struct leak *leak = &g_array_index(view->leaks->rows, struct leak, i);
        g_autofree char *rank = g_strdup_printf("%u. ", i + 1);
        g_autofree char *holder = text_for_terminal(leak->holder);
        fputc('\n', out);
        terminal_line(&terminal, rank, leak->significant ? STYLE_NAME : STYLE_DIM, "%s", holder);
        write_growth(leak, &terminal);
        write_sites(leak, &terminal);
    }
    write_footer(view->leaks, shown, &terminal);
}
