/*
 * The other objects show what part of all allocations came after the last GC. A row is taken to
 * have made the same part of its objects since then, and the rest of those that it retains to have
 * survived.
 */
#include "tables/ageless.h"

#include "base/log.h"
#include "base/numbers.h"
#include "tables/rows.h"

/* Where most objects die, the young ones are far more than the survivors, and vary more too. */
#define MARGIN_IN_DYING_ROWS 2

struct estimate {
    struct census *census;
    double allocated; /* these two leave out the rows with ageless objects */
    double young;
};

static void add_up_others(void *context, uint32_t index, G_GNUC_UNUSED const struct agent_row *row,
                          struct row_sums sums)
{
    struct estimate *estimate = context;
    struct row_count count = census_row(estimate->census, index);
    if (count.ageless)
        return;
    estimate->allocated += (double)MAX(sums.allocated, count.retained);
    estimate->young += rise(count.survivors, count.retained);
}

static void estimate_row(void *context, uint32_t index, G_GNUC_UNUSED const struct agent_row *row,
                         struct row_sums sums)
{
    const struct estimate *estimate = context;
    if (!census_row(estimate->census, index).ageless)
        return;
    struct row_count *count = &estimate->census->rows[index];
    double young_part = estimate->allocated > 0 ? estimate->young / estimate->allocated : 0;
    double young = young_part * (double)MAX(sums.allocated, count->retained);
    if (count->retained < sums.allocated / 2)
        young *= MARGIN_IN_DYING_ROWS;
    if (young >= count->ageless || count->ageless > count->retained)
        return;
    uint32_t survivors = count->ageless - (uint32_t)young;
    count->survivors += survivors;
    count->survivor_bytes += count->bytes / count->retained * survivors;
}

void ageless_estimate_survivors(struct census *census, const struct table_source *source)
{
    uint32_t first = 1;
    while (first < census->row_capacity && !census->rows[first].ageless)
        first++;
    struct agent_shared header;
    if (first >= census->row_capacity || !succeeded(tables_read_header(source, &header)))
        return;
    struct estimate estimate = {.census = census};
    struct error *error = rows_visit(source, &header, add_up_others, &estimate);
    log_if_error(error ? error : rows_visit(source, &header, estimate_row, &estimate),
                 "estimating the survivors among objects without an age");
}
