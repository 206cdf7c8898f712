#include "maps/address_space.h"

#include "base/numbers.h"
#include "base/sentences.h"
#include "inject/area.h"
#include "maps/classify.h"

#define MIN_FRAGMENTATION (8U << 20)

static void add_up(struct address_space *space)
{
    GArray *arenas = space->malloc.arenas;
    for (guint i = 0; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        memory_sizes_add(&space->total, region->sizes);
        memory_sizes_add(&space->by_kind[region->use.kind], region->sizes);
        if (g_str_equal(region->use.name, TRANSIENT_HEAP))
            space->transient_heap += region->sizes.resident;
        if (region->use.kind == KIND_MALLOC && region->use.owner)
            g_array_index(arenas, struct malloc_arena, region->use.owner - 1).resident +=
                region->sizes.resident;
    }
    for (guint i = 0; i < arenas->len; i++) {
        const struct malloc_arena *arena = &g_array_index(arenas, struct malloc_arena, i);
        space->malloc_total.held += arena->held;
        space->malloc_total.in_use += arena->in_use;
        space->malloc_total.returnable += arena->returnable;
        space->malloc_total.resident += arena->resident;
    }
}

static struct error *read_space(struct process *process, bool sizes_only,
                                struct address_space **result)
{
    SCOPED(address_space) space = g_new0(struct address_space, 1);
    space->process = process;
    space->sizes_only = sizes_only;
    space->warnings = sentences_create();
    space->malloc.arenas = g_array_new(FALSE, FALSE, sizeof(struct malloc_arena));
    TRY(maps_read(process, &space->maps));
    TRY(areas_find(process, space->maps, &space->areas));
    TRY(ruby_vm_find(process, space->maps, &space->vm));
    space->modules = opened_modules_create(process, space->maps, space->vm->modules);

    SCOPED(claims) claims = claims_create();
    classify_claim_all(space, claims);
    /* Last, since reading the process can bring pages in. */
    g_autoptr(GArray) usage = NULL;
    TRY(usage_read(process, &usage));
    space->regions = regions_divide(process, usage, claims);
    add_up(space);
    *result = g_steal_pointer(&space);
    return NULL;
}

struct error *address_space_read(struct process *process, struct address_space **space)
{
    return read_space(process, false, space);
}

struct error *address_space_read_sizes(struct process *process, struct address_space **space)
{
    return read_space(process, true, space);
}

void address_space_destroy(struct address_space *space)
{
    g_clear_pointer(&space->vm, ruby_vm_destroy);
    g_clear_pointer(&space->maps, g_array_unref);
    g_clear_pointer(&space->areas, g_array_unref);
    g_clear_pointer(&space->modules, g_array_unref);
    g_clear_pointer(&space->regions, g_array_unref);
    g_array_unref(space->malloc.arenas);
    g_ptr_array_unref(space->warnings);
    g_free(space);
}

const struct region *address_space_region(const struct address_space *space, uint64_t address)
{
    for (guint i = 0; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        if (address >= region->start && address < region->end)
            return region;
    }
    return NULL;
}

static uint64_t if_significant(const struct address_space *space, uint64_t unused)
{
    uint64_t all = space->total.resident + space->total.swapped;
    return unused >= MIN_FRAGMENTATION && unused >= all / 6 ? unused : 0;
}

/* Blocks in use need not be resident, so this errs low. Summing by arena limits that error. */
uint64_t malloc_unused_bytes(const struct address_space *space)
{
    uint64_t unused = 0;
    for (guint i = 0; i < space->malloc.arenas->len; i++) {
        const struct malloc_arena *arena =
            &g_array_index(space->malloc.arenas, struct malloc_arena, i);
        unused += rise(arena->in_use, arena->resident);
    }
    return unused;
}

uint64_t ruby_heap_unused_bytes(const struct address_space *space)
{
    uint64_t resident = space->by_kind[KIND_RUBY_HEAP].resident;
    return MIN(space->heap.free_bytes, rise(space->heap.live_bytes, resident));
}

uint64_t malloc_fragmentation(const struct address_space *space)
{
    uint64_t unused = malloc_unused_bytes(space);
    return unused >= space->malloc_total.resident / 3 ? if_significant(space, unused) : 0;
}

/* Ruby keeps up to 65% of its slots free on purpose, but aims at 40%. */
uint64_t ruby_heap_fragmentation(const struct address_space *space)
{
    uint64_t resident = space->by_kind[KIND_RUBY_HEAP].resident;
    uint64_t unused = ruby_heap_unused_bytes(space);
    return space->heap.known && unused >= resident / 5 * 3 ? if_significant(space, unused) : 0;
}
