#include "views/watch/wording.h"

#include <inttypes.h>

#include "analysis/places.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "render/figures.h"
#include "views/leaks/leaks.h"
#include "views/leaks/wording.h"

/* An analysis that is older than this is said to be. */
#define FRESH_ANALYSIS SECONDS(60)
#define PART_THAT_MATTERS 4

const char *const incident_reason_names[INCIDENT_REASON_COUNT] = {[INCIDENT_GROWTH] = "growth",
                                                                  [INCIDENT_THRESHOLD] =
                                                                      "threshold",
                                                                  [INCIDENT_SPIKE] = "spike",
                                                                  [INCIDENT_DEATH] = "death"};

static char *death_of(const struct incident *incident)
{
    const struct process_profile *process = incident_process(incident);
    if (process->ended_by == ENDED_BY_OOM_KILL)
        return g_strdup("was OOM-killed");
    if (process->ended_by == ENDED_BY_SIGNAL)
        return g_strdup_printf("was killed by signal %" PRIu32 " (%s)", process->signal,
                               g_strsignal((int)process->signal));
    if (process->ended_by == ENDED_BY_EXIT)
        return incident->exit_status
                   ? g_strdup_printf("exited with status %" PRIu32, incident->exit_status)
                   : g_strdup("exited");
    return g_strdup(incident->was_short_of_memory
                        ? "ended as its memory was running out, probably by an OOM kill"
                        : "ended in a way that memprof could not learn");
}

char *incident_what_happened(const struct incident *incident)
{
    struct figure rss = figure_bytes(incident->rss_bytes),
                  before = figure_bytes(incident->rss_before);
    if (incident->reason == INCIDENT_DEATH) {
        g_autofree char *death = death_of(incident);
        return incident->rss_bytes ? g_strdup_printf("%s, at an RSS of %s", death, rss.text)
                                   : g_steal_pointer(&death);
    }
    if (incident->reason == INCIDENT_GROWTH)
        return g_strdup_printf("has grown from %s to %s", before.text, rss.text);
    if (incident->reason == INCIDENT_SPIKE)
        return incident->rss_bytes ? g_strdup_printf("spiked from %s to %s", before.text, rss.text)
                                   : g_strdup_printf("spiked from %s for a moment", before.text);
    if (!incident->limit_bytes)
        return g_strdup_printf("has passed the threshold, and is at %s", rss.text);
    return g_strdup_printf(
        "has passed the threshold, and is at %s with %s left under a limit of %s", rss.text,
        figure_bytes(incident->room_bytes).text, figure_bytes(incident->limit_bytes).text);
}

const char *held_moment(const struct incident *incident, const struct held *held)
{
    if (incident->reason == INCIDENT_SPIKE)
        return "at the peak";
    if (incident->reason == INCIDENT_DEATH)
        return held->is_at_end ? "at the end" : "at the last count";
    if (held->measure == SORT_PEAK)
        return "at their peak";
    return held->measure == SORT_SURVIVOR_BYTES ? "through collections" : "now";
}

/* NULL if nothing grew. */
static char *summary_with_advice(const struct leaks *leaks)
{
    g_autofree char *summary = leaks_summary(leaks);
    /* An incident's sentences stand alone, without the warnings that `memprof leaks` has. */
    if (leaks->significant && leaks->lacks_snapshot)
        return g_strdup_printf(
            "%s With no second snapshot to compare, that figure may leave out what the "
            "entries keep, and so be far too low.",
            summary);
    if (leaks->significant || !summary)
        return g_steal_pointer(&summary);
    g_autofree char *advice = text_for_terminal(finding_at(leaks, 0)->text);
    return g_strdup_printf("%s %s", summary, advice);
}

static char *sentence_of_analysis(const struct incident *incident)
{
    if (!incident->leaks)
        return g_strdup("No analysis of its heap had been made, so no holder is known.");
    g_autofree char *summary = summary_with_advice(incident->leaks);
    g_autofree char *verdict = leaks_verdict(incident->leaks);
    uint64_t age = rise(incident->analysed_at, incident->at);
    g_autofree char *when = age > FRESH_ANALYSIS
                                ? g_strdup_printf(" %s earlier", figure_duration(age).text)
                                : g_strdup("");
    if (!summary && incident->reason == INCIDENT_GROWTH && !incident->leaks->lacks_snapshot)
        return g_strdup_printf("No holder explains that, so the cause may be a leak in C or "
                               "fragmentation. `memprof maps %d` shows where the memory is.",
                               incident_process(incident)->pid);
    if (!summary)
        return g_strdup_printf("An analysis%s found it %s.", when, verdict);
    return *when ? g_strdup_printf("By an analysis%s: %s", when, summary)
                 : g_steal_pointer(&summary);
}

static char *sentence_of_held(const struct incident *incident, const struct held *held)
{
    if (!held->is_known)
        return g_strdup("Its objects could not be counted in time.");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "The objects made in %s of recording held %s %s",
                    figure_duration(held->at).text, figure_size(held->bytes, true).text,
                    held_moment(incident, held));
    const struct group *site = held_group(held->sites, 0), *line = held_group(held->app_lines, 0);
    const struct group *entry = held_group(held->entries, 0);
    /* The application's line says more, unless it covers much less. */
    if (site && line && line->counts[held->measure] >= site->counts[held->measure] / 2)
        site = line;
    if (site) {
        g_autofree char *place = text_of_place(site->place, site->line);
        g_string_append_printf(text, ", with %s in %s from %s",
                               figure_size(site->counts[held->measure], true).text,
                               site->class_name->shown, place);
    }
    if (entry && entry->counts[held->measure] >= held->bytes / PART_THAT_MATTERS)
        g_string_append_printf(text, ", and %s from %s",
                               figure_size(entry->counts[held->measure], true).text,
                               entry->place->shown);
    g_string_append_c(text, '.');
    uint64_t spike = rise(incident->rss_before, incident->rss_bytes);
    if (incident->reason == INCIDENT_SPIKE && held->bytes < spike / PART_THAT_MATTERS)
        g_string_append(text, " That is little of the rise, so the rest was native memory, or was "
                              "freed before it could be counted.");
    return g_string_free(text, FALSE);
}

/* Growth of an unknown cause, as when a death cuts an analysis short, that `held` accounts for. */
static bool finding_is_superseded(const struct leaks *leaks, const struct held *held)
{
    const struct leak_finding *finding = leaks->findings->len ? finding_at(leaks, 0) : NULL;
    return finding && finding->kind == FINDING_NATIVE && !finding->bytes_per_hour &&
           held->is_known && held->bytes >= finding->bytes / 2;
}

/* A job can fill the memory of a process that also has a small leak, which is then no cause. */
static bool analysis_explains(const struct incident *incident, const struct held *held)
{
    const struct leaks *leaks = incident->leaks;
    if (!leaks || incident->reason == INCIDENT_GROWTH)
        return leaks != NULL;
    if (!leaks->significant)
        return leaks->findings->len && !finding_is_superseded(leaks, held);
    const struct leak *leak = leak_at(leaks, 0);
    double hours = (double)incident_process(incident)->duration / SECONDS(3600);
    return leak->holder && leak->trend == TREND_RISING &&
           (double)leak->bytes_per_hour * hours >= (double)held->bytes / PART_THAT_MATTERS;
}

GPtrArray *incident_sentences(const struct incident *incident, const struct held *held)
{
    GPtrArray *sentences = sentences_create();
    g_ptr_array_add(sentences, sentence_of_held(incident, held));
    if (incident->reason != INCIDENT_SPIKE)
        g_ptr_array_insert(sentences, analysis_explains(incident, held) ? 0 : -1,
                           sentence_of_analysis(incident));
    return sentences;
}

char *incident_summary(const struct incident *incident)
{
    SCOPED(held) held = held_create(incident);
    g_autofree char *what = incident_what_happened(incident);
    g_autoptr(GPtrArray) sentences = incident_sentences(incident, held);
    bool needs_both = sentences->len > 1 && incident->leaks && !analysis_explains(incident, held) &&
                      !finding_is_superseded(incident->leaks, held);
    return g_strdup_printf("%s. %s%s%s", what, (char *)sentences->pdata[0], needs_both ? " " : "",
                           needs_both ? (char *)sentences->pdata[1] : "");
}
