/* The charts, as Timeline in page/data.js. */
#include "analysis/growth.h"
#include "render/document.h"
#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"

static void chart_begin(struct page *page, struct quantity quantity)
{
    emit_map_begin(page->data, NULL);
    page_quantity(page, "quantity", quantity);
    emit_list_begin(page->data, "series");
}

static void series_begin(struct page *page, const char *name)
{
    emit_map_begin(page->data, NULL);
    emit_string(page->data, "name", name);
    emit_list_begin(page->data, "values");
}

static void end_either(struct page *page)
{
    emit_list_end(page->data);
    emit_map_end(page->data);
}

static void emit_total(struct page *page, const struct report *report, const GArray *moments,
                       const char *name, enum report_sort measure)
{
    if (!report->timeline_known[measure])
        return;
    series_begin(page, name);
    for (guint i = 0; i < moments->len; i++)
        emit_uint(page->data, NULL, g_array_index(moments, struct moment, i).counts[measure]);
    end_either(page);
}

static void emit_sites(struct page *page, const struct report *report, const GArray *moments)
{
    enum report_sort measure = growth_measure(report->timeline_known);
    g_autoptr(GArray) sites = growing_sites(moments, measure, MAX_CHARTED_SITES);
    if (!report->timeline_known[measure] || sites->len == 0)
        return;
    struct quantity quantity = quantity_of(measure, report->totals.sampled);
    g_autofree char *title = g_strdup_printf("%s of the sites that grew most", quantity.name);
    quantity.name = title;
    chart_begin(page, quantity);
    for (guint i = 0; i < sites->len; i++) {
        const struct group *site = &g_array_index(sites, struct group, i);
        g_autofree char *place = text_of_site(site);
        bool is_rising =
            measure != SORT_RETAINED && site_rising_since(report->profile, moments, site, measure);
        g_autofree char *name = g_strconcat(place, is_rising ? " (still growing)" : "", NULL);
        series_begin(page, name);
        for (guint j = 0; j < moments->len; j++) {
            uint64_t figure;
            if (moment_site_figure(&g_array_index(moments, struct moment, j), site, measure,
                                   &figure))
                emit_uint(page->data, NULL, figure);
            else
                emit_null(page->data, NULL);
        }
        end_either(page);
    }
    end_either(page);
}

static void emit_rss(struct page *page, const GArray *readings, bool is_sum)
{
    const struct rss_point *points = (const void *)readings->data;
    chart_begin(page, (struct quantity){"Resident memory", UNIT_BYTES, false});
    series_begin(page, is_sum ? "RSS, summed over the processes" : "RSS");
    for (guint i = 0; i < readings->len; i++)
        emit_uint(page->data, NULL, points[i].rss_bytes);
    end_either(page);
    emit_list_end(page->data);
    emit_bool(page->data, "stepsAtMarks", true);
    emit_list_begin(page->data, "seconds");
    for (guint i = 0; i < readings->len; i++)
        emit_time(page->data, NULL, points[i].at);
    end_either(page);
}

static void emit_counted(struct page *page, const struct report *report, const GArray *moments)
{
    bool sampled = report->totals.sampled;
    if (report->timeline_known[SORT_BYTES]) {
        chart_begin(page, (struct quantity){"Bytes from this recording", UNIT_BYTES, sampled});
        emit_total(page, report, moments, "in survivors", SORT_SURVIVOR_BYTES);
        emit_total(page, report, moments, "retained, garbage included", SORT_BYTES);
        end_either(page);
    }
    emit_sites(page, report, moments);

    chart_begin(page, (struct quantity){"Objects", UNIT_COUNT, sampled});
    emit_total(page, report, moments, "survivors from this recording", SORT_SURVIVORS);
    emit_total(page, report, moments, "retained from this recording", SORT_RETAINED);
    series_begin(page, "in the whole heap");
    for (guint i = 0; i < moments->len; i++)
        emit_uint(page->data, NULL, g_array_index(moments, struct moment, i).live_objects);
    end_either(page);
    end_either(page);

    enum report_sort allocated =
        report->timeline_known[SORT_ALLOCATED_BYTES] ? SORT_ALLOCATED_BYTES : SORT_ALLOCATED;
    chart_begin(page, quantity_of(allocated, sampled));
    emit_total(page, report, moments, "so far", allocated);
    end_either(page);
}

static void emit_marks(struct page *page, const struct profile *profile)
{
    g_autoptr(GArray) changes = timeline_membership_changes(profile);
    emit_list_begin(page->data, "marks");
    for (guint i = 0; i < changes->len; i++) {
        const struct membership_change *change =
            &g_array_index(changes, struct membership_change, i);
        g_autofree char *label =
            g_strdup_printf("%d %s", change->process->pid, change->joins ? "joins" : "leaves");
        emit_map_begin(page->data, NULL);
        emit_time(page->data, "seconds", change->at);
        emit_string(page->data, "label", label);
        emit_map_end(page->data);
    }
    emit_list_end(page->data);
}

void html_write_timeline(const struct report *report, struct page *page)
{
    g_autoptr(GArray) moments = timeline_whole_moments(report->timeline, report->profile);
    g_autoptr(GArray) rss = timeline_collect_rss(report->profile);
    if (moments->len < 2 && rss->len < 2)
        return;
    g_autofree char *sums = timeline_sentence_of_sums(report->profile);
    emit_map_begin(page->data, "timeline");
    emit_string(page->data, "note", sums);
    emit_marks(page, report->profile);
    emit_list_begin(page->data, "seconds");
    for (guint i = 0; i < moments->len; i++)
        emit_time(page->data, NULL, g_array_index(moments, struct moment, i).at);
    emit_list_end(page->data);
    emit_list_begin(page->data, "charts");
    if (rss->len >= 2)
        emit_rss(page, rss, sums != NULL);
    if (moments->len >= 2)
        emit_counted(page, report, moments);
    emit_list_end(page->data);
    emit_map_end(page->data);
}
