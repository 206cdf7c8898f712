#include "holdings/holdings.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "render/figures.h"

/* The address space is read a moment before the snapshot is taken, and may change in between. */
#define MAX_DRIFT_DIVISOR 10

static struct holdings *analyse(struct heap *heap, const struct process *process,
                                size_t max_children)
{
    struct holdings *holdings = g_new0(struct holdings, 1);
    holdings->heap = heap;
    SCOPED(routes) routes = routes_create(heap, NULL);
    SCOPED(dominators) dominators = dominators_create(routes);
    holdings->tree = holder_tree_create(dominators, max_children);
    untouched_find(holdings->tree, process);
    holdings->waste = waste_find(holdings->tree);
    holdings->wrappers = wrappers_find(holdings->tree);
    for (uint32_t object = 1; object < heap->first_root; object++) {
        if (!routes->tiers[object])
            heap_totals_add(&holdings->unrooted, heap_totals_of(heap, object));
    }
    return holdings;
}

static void warn_of_doubts(const struct memory_parts *memory, const struct snapshot *snapshot,
                           GPtrArray *warnings)
{
    uint64_t before = memory->rss - memory->bytes[PART_MEMPROF];
    uint64_t drift = rise(before, snapshot->rss_bytes) + rise(snapshot->rss_bytes, before);
    if (drift > before / MAX_DRIFT_DIVISOR)
        sentences_add(warnings,
                      "the RSS went from %s to %s while it was read, "
                      "so its parts are rough; run this again",
                      figure_bytes(before).text, figure_bytes(snapshot->rss_bytes).text);
    if (!memory->knows_malloc)
        sentences_add(warnings, "memprof cannot read this process's malloc, so native "
                                "memory and malloc's free space may count as other");
    if (!snapshot->garbage.rows)
        sentences_add(warnings, "the garbage of this Ruby cannot be weighed, and so "
                                "counts as native memory");
}

struct error *holdings_of_process(struct process *process, struct snapshot_options options,
                                  size_t max_children, GPtrArray *warnings,
                                  struct holdings **result)
{
    options.digests = options.weighs_garbage = true;
    struct footprint footprint = footprint_read(process);
    g_autofree char *command = process_command(process->pid);
    SCOPED(snapshot) snapshot = NULL;
    TRY(snapshot_take(process, &options, &snapshot));
    snapshot_add_warnings(snapshot, warnings);

    struct holdings *holdings = analyse(g_steal_pointer(&snapshot->heap), process, max_children);
    if (footprint.known) {
        struct object_demand demand = object_demand_of(holdings->tree, snapshot->garbage.bytes);
        log_debug("heap: the objects need %" PRIu64 " bytes, the code %" PRIu64
                  " and the garbage %" PRIu64 "; %" PRIu64 " more were never touched",
                  demand.live, demand.code, demand.garbage, demand.untouched);
        holdings->memory = memory_parts_divide(&footprint, demand);
        warn_of_doubts(&holdings->memory, snapshot, warnings);
    } else {
        sentences_add(warnings,
                      "the RSS could not be sorted into its parts; "
                      "`memprof maps %d` says why",
                      process->pid);
    }
    holdings->pid = process->pid;
    holdings->command = g_steal_pointer(&command);
    holdings->ruby_version = g_strdup(snapshot->ruby_version);
    holdings->has_memory = footprint.known;
    holdings->garbage_is_old = snapshot->garbage.old_bytes > snapshot->garbage.bytes / 2;
    holdings->gc_disabled = snapshot->gc_disabled;
    if (!holdings->heap->digests.count)
        sentences_add(warnings, "duplicate strings cannot be found in this Ruby");
    *result = holdings;
    return NULL;
}

struct holdings *holdings_of_dump(struct heap *heap, size_t max_children, GPtrArray *warnings)
{
    if (!heap->has_names)
        sentences_add(warnings, "this dump does not name constants or variables, so holders go by "
                                "their classes; `memprof heap PID` and `memprof dump` name them");
    return analyse(heap, NULL, max_children);
}

void holdings_destroy(struct holdings *holdings)
{
    g_array_unref(holdings->waste);
    g_array_unref(holdings->wrappers);
    holder_tree_destroy(holdings->tree);
    heap_destroy(holdings->heap);
    g_free(holdings->command);
    g_free(holdings->ruby_version);
    g_free(holdings);
}
