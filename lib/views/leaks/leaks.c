#include "views/leaks/leaks.h"

#include <inttypes.h>

#include "analysis/gem.h"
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

guint leaks_shown(const struct leaks_view *view, size_t default_top)
{
    guint count = view->all ? view->leaks->rows->len : view->leaks->significant;
    size_t top = view->top ? view->top : default_top;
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

void leak_add_row(const struct leak *leak, struct table *holders)
{
    table_add_row(holders);
    table_put_text(holders, "holder", leak->holder);
    table_put_text(holders, "class", leak->class_name);
    table_put_address(holders, "address", leak->address);
    table_put_uint(holders, "holders", leak->holders);
    table_put_int(holders, "entries_added", leak->entries_added);
    table_put_uint(holders, "objects", leak->objects);
    table_put_int(holders, "bytes", leak->bytes);
    table_put_uint(holders, "shared_objects", leak->shared_objects);
    table_put_uint(holders, "shared_bytes", leak->shared_bytes);
    table_put_texts(holders, "shared_with", leak->shared_with);
    /* A String's `entries_added` counts bytes, which would mislead in a column of entries. */
    if (!leak->is_string)
        table_put_int(holders, "_entries", leak->entries_added);
}

void leak_add_site_rows(const struct leak *leak, guint max_rows, struct table *sites)
{
    for (guint i = 0; i < MIN(leak->sites->len, max_rows); i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        g_autofree char *place = leak_site_place(site);
        table_add_row(sites);
        table_put_place(sites, site->file, site->line);
        table_put_text(sites, "class", site->class_name);
        table_put_uint(sites, "retained", site->retained);
        table_put_uint(sites, "retained_bytes", site->bytes);
        table_put_text(sites, "_place", place);
        table_put_text(sites, "_holder", leak->holder);
    }
}

void leaks_add_facts(const struct leaks *leaks, const struct facts *facts)
{
    if (leaks->pid)
        facts_add(facts, "Process", "%d %s (Ruby %s), watched for %s, paused for at most %s",
                  leaks->pid, leaks->command, leaks->ruby_version,
                  figure_duration(leaks->duration).text, figure_duration(leaks->pause).text);
    else
        facts_add(facts, "Source", "two heap dumps");
    g_autofree char *rss = g_strdup_printf("; RSS %s → %s", figure_bytes(leaks->rss_before).text,
                                           figure_bytes(leaks->rss_after).text);
    facts_add(facts, "Heap", "%s → %s live objects, %s → %s%s",
              figure_count(leaks->before.objects).text, figure_count(leaks->after.objects).text,
              figure_bytes(leaks->before.bytes).text, figure_bytes(leaks->after.bytes).text,
              leaks->pid ? rss : "");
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
