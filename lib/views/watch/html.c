/* The page: what happened, then the holders and lines to change, and then the whole recording. */
#include "analysis/places.h"
#include "base/escape.h"
#include "views/leaks/leaks.h"
#include "views/leaks/wording.h"
#include "views/report/formats/html/parts.h"
#include "views/report/header.h"
#include "views/watch/wording.h"

#define MAX_NOTES 3

static void write_facts(struct page *page, const struct incident *incident,
                        const struct report *report)
{
    struct facts facts = {.page = page};
    facts_add(&facts, "Incident", "%s at %s", incident_reason_names[incident->reason],
              figure_date(incident->at).text);
    if (incident->container)
        facts_add(&facts, "Container", "%s", incident->container);
    if (incident->limit_bytes)
        facts_add(&facts, "Memory limit", "%s, for its whole control group",
                  figure_bytes(incident->limit_bytes).text);
    if (incident->leaks) {
        g_autofree char *verdict = leaks_verdict(incident->leaks);
        facts_add(&facts, "Analysis", "for %s up to %s; %s",
                  figure_duration(incident->leaks->duration).text,
                  figure_date(incident->analysed_at).text, verdict);
    }
    report_add_facts(report, &facts);
    page_end_facts(page);
}

static void add_notes(GArray *notes, const char *label, const GArray *groups,
                      enum report_sort measure)
{
    for (guint i = 0; i < MIN(groups->len, MAX_NOTES); i++) {
        const struct group *group = held_group(groups, i);
        g_autofree char *name =
            group->class_name ? text_of_site(group) : g_strdup(group->place->shown);
        notes_add(notes, i ? "" : label,
                  g_strdup_printf("%s  %s", figure_size(group->counts[measure], true).text, name));
    }
}

static void emit_held_card(struct page *page, const struct incident *incident,
                           const struct held *held)
{
    if (!held->sites->len)
        return;
    GArray *notes = notes_create();
    add_notes(notes, "allocated at", held->sites, held->measure);
    add_notes(notes, "by the app at", held->app_lines, held->measure);
    add_notes(notes, "during", held->entries, held->measure);
    notes_emit_card(page,
                    g_strdup_printf("%s held %s", figure_size(held->bytes, true).text,
                                    held_moment(incident, held)),
                    notes, NULL);
}

static void emit_answer(struct page *page, const struct incident *incident, const struct held *held)
{
    const struct leaks *leaks = incident->leaks;
    g_autoptr(GPtrArray) sentences = incident_sentences(incident, held);
    bool is_growing = incident->reason == INCIDENT_GROWTH || incident->reason == INCIDENT_THRESHOLD;
    char *limit = leaks && is_growing ? leaks_sentence_of_limit(leaks) : NULL;
    if (limit)
        g_ptr_array_add(sentences, limit);
    emit_strings(page->data, "answer", sentences);

    emit_list_begin(page->data, "cards");
    if (leaks && incident->reason != INCIDENT_SPIKE)
        leaks_emit_cards(page, leaks, leaks->significant);
    emit_held_card(page, incident, held);
    emit_list_end(page->data);
}

struct error *incident_write_page(const struct incident *incident, FILE *out)
{
    const struct process_profile *process = incident_process(incident);
    SCOPED(held) held = held_create(incident);
    struct report_options options = {.format = FORMAT_HTML,
                                     .sort = held->is_known ? held->measure : SORT_ALLOCATED,
                                     .sort_given = true};
    SCOPED(report) report = NULL;
    TRY(report_create(incident->profile, &options, &report));
    g_autoptr(GPtrArray) warnings = report_warnings(incident->profile);
    for (guint i = 0; incident->leaks && i < incident->leak_warnings->len; i++)
        g_ptr_array_add(warnings,
                        g_strconcat("in the analysis, ", incident->leak_warnings->pdata[i], NULL));
    g_autofree char *name = text_for_terminal(process_profile_title(process));
    g_autofree char *what = incident_what_happened(incident);
    g_autofree char *title = g_strdup_printf("Process %d (%s) %s", process->pid, name, what);

    struct page page;
    TRY(page_begin(&page, title, warnings, out));
    write_facts(&page, incident, report);
    emit_answer(&page, incident, held);
    html_write_flame(report, &page);
    html_write_timeline(report, &page);
    emit_list_begin(page.data, "sections");
    if (incident->leaks)
        leaks_emit_sections(&page, &(struct leaks_view){.leaks = incident->leaks});
    html_write_tables(report, &page);
    emit_list_end(page.data);
    return page_end(&page);
}
