#include "leaks/findings.h"

#define MIN_OUTSIDE_BYTES (8U << 20)

struct growth_log {
    const struct snapshot *first;
};

struct growth_log *growth_log_create(G_GNUC_UNUSED struct process *process,
                                     G_GNUC_UNUSED const struct table_source *source,
                                     const struct snapshot *first)
{
    return g_memdup2(&(struct growth_log){first}, sizeof(struct growth_log));
}

void growth_log_destroy(struct growth_log *log)
{
    g_free(log);
}

void growth_log_poll(G_GNUC_UNUSED struct growth_log *log)
{
}

static uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

/* The objects' bytes include their slots, which are in the heap's pages. */
static uint64_t buffer_bytes(struct heap_totals totals)
{
    return rise(totals.objects * USUAL_SLOT_SIZE, totals.bytes);
}

void growth_explain(struct growth_log *log, const struct snapshot *latest, struct leaks *leaks)
{
    const struct snapshot *first = log->first;
    if (!latest)
        return;
    uint64_t inside = rise(buffer_bytes(leaks->before), buffer_bytes(leaks->after)) +
                      rise(first->heap_page_bytes, latest->heap_page_bytes);
    uint64_t outside = rise(inside, rise(first->private_bytes, latest->private_bytes));
    /* Less is the usual swing of garbage that awaits a GC. */
    if (outside >= MAX(MIN_OUTSIDE_BYTES, first->private_bytes / 10) && outside > inside)
        leaks->outside_bytes = outside;
}
