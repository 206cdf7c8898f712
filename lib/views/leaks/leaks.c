#include "views/leaks/leaks.h"

#include <inttypes.h>

#include "analysis/gem.h"
#include "base/escape.h"
#include "render/figures.h"

struct error *leaks_write(const struct leaks_view *view, FILE *out)
{
    if (view->format == FORMAT_HTML)
        return leaks_write_html(view, out);
    if (view->format != FORMAT_TEXT)
        return leaks_write_structured(view, out);
    leaks_write_text(view, out);
    return NULL;
}

guint leaks_shown(const struct leaks_view *view, size_t usual_top)
{
    guint count = view->all ? view->leaks->rows->len : view->leaks->significant;
    size_t top = view->top ? view->top : usual_top;
    return top ? (guint)MIN(count, top) : count;
}

struct heap_totals leaks_rest(const struct leaks *leaks, guint first)
{
    struct heap_totals rest = {0};
    for (guint i = first; i < leaks->rows->len; i++) {
        const struct leak *leak = &g_array_index(leaks->rows, struct leak, i);
        rest.objects += leak->objects;
        rest.bytes += (uint64_t)MAX(leak->bytes, 0);
    }
    return rest;
}

char *leak_site_place(const struct leak_site *site)
{
    if (!site->file)
        return g_strdup("(site not recorded)");
    const char *path = path_shortened(site->file);
    return site->line ? g_strdup_printf("%s:%" PRId32, path, site->line) : g_strdup(path);
}

char *leaks_sentence_of_source(const struct leaks *leaks)
{
    if (!leaks->pid)
        return g_strdup("two heap dumps");
    g_autofree char *command = text_for_terminal(leaks->command);
    return g_strdup_printf("%d %s (Ruby %s), watched for %s, paused for at most %s", leaks->pid,
                           command, leaks->ruby_version, figure_duration(leaks->duration).text,
                           figure_duration(leaks->pause).text);
}

char *leaks_sentence_of_heap(const struct leaks *leaks)
{
    g_autofree char *rss = g_strdup_printf("; RSS %s → %s", figure_bytes(leaks->rss_before).text,
                                           figure_bytes(leaks->rss_after).text);
    return g_strdup_printf(
        "%s → %s live objects, %s → %s%s", figure_count(leaks->before.objects).text,
        figure_count(leaks->after.objects).text, figure_bytes(leaks->before.bytes).text,
        figure_bytes(leaks->after.bytes).text, leaks->pid ? rss : "");
}

char *leaks_sentence_of_verdict(const struct leaks *leaks)
{
    if (leaks->significant)
        return g_strdup_printf("growing: %s holder%s", figure_count(leaks->significant).text,
                               plural(leaks->significant));
    return g_strdup(leaks->outside_bytes ? "steady in the Ruby heap, but growing outside it"
                                         : "steady: no holder grew by much");
}

char *leaks_sentence_of_outside(const struct leaks *leaks)
{
    if (!leaks->outside_bytes)
        return NULL;
    return g_strdup_printf("The process grew by %s outside the Ruby heap, as when a C extension "
                           "leaks or malloc fragments. `memprof attach %d --native` records the C "
                           "stacks that allocate it, and `memprof maps %d` shows where it is.",
                           figure_bytes(leaks->outside_bytes).text, leaks->pid, leaks->pid);
}
