#include "tables/traces.h"

#include <string.h>

#include "base/file.h"
#include "base/numbers.h"

static struct error *write_part(const struct table_source *source, uint64_t at, const void *buffer,
                                size_t size)
{
    if (!file_pwrite(source->fd, at, buffer, size))
        return error_from_errno("cannot write to the recording's tables");
    return NULL;
}

static struct error *read_header(const struct table_source *source, struct trace_header *header)
{
    struct trace_geometry geometry = tables_geometry(source).traces;
    TRY(tables_read(source, geometry.header, header, sizeof(*header)));
    if ((uint64_t)header->tallies_used + TALLY_TABLE_COUNT > geometry.tallies.capacity ||
        header->labels_used >= geometry.labels.capacity)
        return tables_damaged_error();
    return NULL;
}

static struct error *read_tallies(const struct table_source *source, uint64_t at,
                                  const struct trace_header *header, GArray *tallies)
{
    bool in_use = header->outside.on & TRACERS_OF_ALL_MODULES;
    g_array_set_size(tallies, in_use ? TALLY_TABLE_COUNT + header->tallies_used : 0);
    return tables_read(source, at, tallies->data, tallies->len * sizeof(struct tally));
}

static GArray *tallies_create(void)
{
    return g_array_new(FALSE, TRUE, sizeof(struct tally));
}

static struct error *settle_tallies(const GArray *baseline, struct trace_data *data)
{
    for (guint i = 0; i < data->tallies->len; i++) {
        struct tally *tally = &g_array_index(data->tallies, struct tally, i);
        if (i < TALLY_TABLE_COUNT) {
            tally->table = (uint16_t)i;
            tally->label = 0;
        } else if (tally->table &&
                   (tally->length > MAX_LABEL_LENGTH ||
                    (uint64_t)tally->label + tally->length > data->header.labels_used + 1ULL)) {
            return tables_damaged_error();
        }
        for (int c = 0; c < TALLY_FIRST_MAXIMUM && i < baseline->len; c++)
            tally->counters[c] =
                rise(g_array_index(baseline, struct tally, i).counters[c], tally->counters[c]);
    }
    return NULL;
}

struct error *trace_tables_dump(const struct table_source *source, const struct traced *traced,
                                struct traces *traces)
{
    struct trace_geometry geometry = tables_geometry(source).traces;
    g_autoptr(GArray) tallies = tallies_create();
    g_autoptr(GArray) baseline = tallies_create();
    struct trace_data data = {.tallies = tallies};
    TRY(read_header(source, &data.header));
    uint32_t resets = data.header.outside.resets;
    TRY(read_tallies(source, geometry.tallies.start, &data.header, tallies));
    /* Attach itself is the first reset. Its baseline is zero, and reading it would make it
     * resident. */
    if (resets > 1)
        TRY(read_tallies(source, geometry.baseline, &data.header, baseline));

    /* Labels come last, so that every tally's is in the copy. */
    TRY(read_header(source, &data.header));
    g_autofree char *labels = data.labels = g_malloc0(data.header.labels_used + 1ULL);
    if (data.header.labels_used)
        TRY(tables_read(source, geometry.labels.start, labels, data.header.labels_used + 1ULL));
    if (data.header.outside.resets != resets)
        return error_of_kind(ERROR_AGAIN, "the recording was reset while it was being read");
    TRY(settle_tallies(baseline, &data));
    if (traced)
        tracers_stop(traced, &data.header.outside);
    tracers_dump(&data, traces);
    return NULL;
}

struct error *trace_tables_stop(const struct table_source *source, const struct traced *traced)
{
    struct trace_header header;
    TRY(read_header(source, &header));
    tracers_stop(traced, &header.outside);
    return write_part(source, tables_geometry(source).traces.header, &header.outside,
                      sizeof(header.outside));
}

/* The other counters have a baseline instead, since a write could lose the agent's addition. */
static struct error *zero_maximums(const struct table_source *source, const GArray *tallies)
{
    static const uint64_t zeros[TALLY_COUNTERS - TALLY_FIRST_MAXIMUM];
    uint64_t first = tables_geometry(source).traces.tallies.start +
                     offsetof(struct tally, counters[TALLY_FIRST_MAXIMUM]);
    for (guint i = 0; i < tallies->len; i++) {
        const struct tally *tally = &g_array_index(tallies, struct tally, i);
        if (memcmp(&tally->counters[TALLY_FIRST_MAXIMUM], zeros, sizeof(zeros)) != 0)
            TRY(write_part(source, first + i * sizeof(struct tally), zeros, sizeof(zeros)));
    }
    return NULL;
}

struct error *trace_tables_reset(const struct table_source *source, const struct traced *traced)
{
    struct trace_geometry geometry = tables_geometry(source).traces;
    struct trace_header header;
    g_autoptr(GArray) tallies = tallies_create();
    TRY(read_header(source, &header));
    TRY(read_tallies(source, geometry.tallies.start, &header, tallies));
    TRY(write_part(source, geometry.baseline, tallies->data, tallies->len * sizeof(struct tally)));
    TRY(zero_maximums(source, tallies));
    tracers_reset(traced, &header.outside);
    return write_part(source, geometry.header, &header.outside, sizeof(header.outside));
}
