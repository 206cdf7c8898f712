/* The charts, as Timeline in page/data.js. */
#include <stddef.h>

#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"

#define MAX_SITES 6 /* one for each colour of the style */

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

static void emit_total(struct page *page, const GArray *moments, const char *name, size_t offset)
{
    series_begin(page, name);
    for (guint i = 0; i < moments->len; i++)
        emit_uint(page->data, NULL,
                  G_STRUCT_MEMBER(uint64_t, &g_array_index(moments, struct moment, i), offset));
    end_either(page);
}

/* A site that a moment does not list retained nothing only if those listed account for all. */
static void emit_site_at(struct page *page, const struct moment *moment, const struct group *site)
{
    uint64_t unlisted = moment->retained;
    for (guint i = 0; i < moment->sites->len; i++) {
        const struct group *listed = &g_array_index(moment->sites, struct group, i);
        if (group_compare_sites(listed, site) == 0) {
            emit_uint(page->data, NULL, listed->retained);
            return;
        }
        unlisted -= MIN(unlisted, listed->retained);
    }
    emit_verbatim(page->data, NULL, unlisted ? "null" : "0");
}

static void emit_sites(struct page *page, const GArray *moments, bool estimated)
{
    const GArray *largest = g_array_index(moments, struct moment, moments->len - 1).sites;
    if (largest->len == 0)
        return;
    chart_begin(page, (struct quantity){"Sites that retain most", UNIT_COUNT, estimated});
    for (guint i = 0; i < MIN(largest->len, MAX_SITES); i++) {
        const struct group *site = &g_array_index(largest, struct group, i);
        g_autofree char *name = text_of_site(site);
        series_begin(page, name);
        for (guint j = 0; j < moments->len; j++)
            emit_site_at(page, &g_array_index(moments, struct moment, j), site);
        end_either(page);
    }
    end_either(page);
}

static void emit_charts(struct page *page, const GArray *moments, const struct totals *totals)
{
    chart_begin(page, (struct quantity){"Resident memory", UNIT_BYTES, false});
    emit_total(page, moments, "RSS", offsetof(struct moment, rss_bytes));
    end_either(page);

    chart_begin(page, (struct quantity){"Live objects", UNIT_COUNT, totals->sampled});
    emit_total(page, moments, "in the whole heap", offsetof(struct moment, live_objects));
    if (totals->retained_known)
        emit_total(page, moments, "retained from this recording",
                   offsetof(struct moment, retained));
    end_either(page);

    chart_begin(page, (struct quantity){"Allocated objects", UNIT_COUNT, totals->sampled});
    emit_total(page, moments, "so far", offsetof(struct moment, allocated));
    end_either(page);

    if (totals->retained_known)
        emit_sites(page, moments, totals->sampled);
}

void html_write_timeline(const struct report *report, struct page *page)
{
    g_autoptr(GArray) moments = timeline_whole_moments(report->timeline, report->profile);
    if (moments->len < 2)
        return;
    emit_map_begin(page->data, "timeline");
    emit_list_begin(page->data, "seconds");
    for (guint i = 0; i < moments->len; i++)
        emit_decimal(page->data, NULL, (double)g_array_index(moments, struct moment, i).at / 1e9,
                     3);
    emit_list_end(page->data);
    emit_list_begin(page->data, "charts");
    emit_charts(page, moments, &report->totals);
    emit_list_end(page->data);
    emit_map_end(page->data);
}
