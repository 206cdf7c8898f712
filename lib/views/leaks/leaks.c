#include "views/leaks/leaks.h"

#include <inttypes.h>

#include "analysis/gem.h"
#include "views/leaks/wording.h"

struct error *leaks_write(const struct leaks_view *view, FILE *out)
{
    if (view->format == FORMAT_HTML)
        return leaks_write_html(view, out);
    if (view->format != FORMAT_TEXT)
        return leaks_write_structured(view, out);
    leaks_write_text(view, out);
    return NULL;
}

/* The first `count` of the rows from `first` to `end`. The others are added to what is left out. */
static struct row_range take_rows(const struct leaks *leaks, guint first, guint end, size_t count,
                                  struct leaks_shown *shown)
{
    struct row_range range = {first, first + (guint)MIN(end - first, count)};
    for (guint i = range.end; i < end; i++) {
        shown->left_out++;
        shown->rest.objects += leak_at(leaks, i)->objects;
        shown->rest.bytes += (uint64_t)MAX(leak_at(leaks, i)->bytes, 0);
    }
    return range;
}

struct leaks_shown leaks_select(const struct leaks_view *view, size_t default_top)
{
    const struct leaks *leaks = view->leaks;
    size_t top = view->top ? view->top : default_top ? default_top : SIZE_MAX;
    guint first_slight = leaks->significant + leaks->bounded;
    struct leaks_shown shown = {0};
    shown.growing = take_rows(leaks, 0, leaks->significant, top, &shown);
    shown.bounded = take_rows(leaks, leaks->significant, first_slight, top, &shown);
    shown.slight = take_rows(leaks, first_slight, leaks->rows->len,
                             view->all ? top - shown.growing.end : 0, &shown);
    return shown;
}

char *leak_site_place(const struct leak_site *site)
{
    if (!site->file)
        return g_strdup("(site not recorded)");
    const char *path = path_shortened(site->file);
    return site->line ? g_strdup_printf("%s:%" PRId32, path, site->line) : g_strdup(path);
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
    if (leaks->pids->len > 1) {
        g_autofree char *pids = pids_text(leaks->pids);
        facts_add(facts, "Cluster", "examined %s; their figures are added up", pids);
    }
    g_autofree char *rss = g_strdup_printf("; RSS %s → %s", figure_bytes(leaks->rss_before).text,
                                           figure_bytes(leaks->rss_after).text);
    if (leaks->lacks_snapshot) {
        facts_add(facts, "Heap", "not compared, for want of snapshots%s", rss);
        return;
    }
    facts_add(facts, "Heap", "%s → %s live objects, %s → %s%s",
              figure_count(leaks->before.objects).text, figure_count(leaks->after.objects).text,
              figure_bytes(leaks->before.bytes).text, figure_bytes(leaks->after.bytes).text,
              leaks->pid ? rss : "");
}

char *leaks_sentence_of_outside(const struct leaks *leaks)
{
    if (!leaks->outside_bytes || leaks->findings->len)
        return NULL;
    return g_strdup_printf("The process grew by %s outside the Ruby heap, as when a C extension "
                           "leaks or malloc fragments. `memprof attach %d --native` records the C "
                           "stacks that allocate it, and `memprof maps %d` shows where it is.",
                           figure_bytes(leaks->outside_bytes).text, leaks->pid, leaks->pid);
}
