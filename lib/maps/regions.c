#include "maps/regions.h"

#include <string.h>

#include "arch.h"
#include "base/numbers.h"
#include "process/page_map.h"

struct claims {
    GTree *by_end; /* struct region, with no sizes */
};

const char *region_kind_name(enum region_kind kind)
{
    static const char *const names[REGION_KINDS] = {"ruby_heap", "malloc", "image",   "mapped_file",
                                                    "stack",     "jit",    "memprof", "other"};
    return names[kind];
}

static int compare_ends(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return COMPARE((uint64_t)left, (uint64_t)right);
}

struct claims *claims_create(void)
{
    struct claims *claims = g_new(struct claims, 1);
    claims->by_end = g_tree_new_full(compare_ends, NULL, NULL, g_free);
    return claims;
}

void claims_destroy(struct claims *claims)
{
    g_tree_unref(claims->by_end);
    g_free(claims);
}

/* The part of [start, end) that has the same claim as its first byte, which may be NULL. */
static const struct region *first_piece(const struct claims *claims, uint64_t start, uint64_t *end)
{
    GTreeNode *node = g_tree_upper_bound(claims->by_end, (void *)start);
    const struct region *next = node ? g_tree_node_value(node) : NULL;
    if (!next)
        return NULL;
    *end = MIN(*end, next->start <= start ? next->end : next->start);
    return next->start <= start ? next : NULL;
}

void claims_add(struct claims *claims, uint64_t start, uint64_t end, struct region_use use)
{
    for (uint64_t until = end; start < end; start = until, until = end) {
        if (first_piece(claims, start, &until))
            continue;
        struct region claim = {.start = start, .end = until, .use = use};
        g_tree_insert(claims->by_end, (void *)until, g_memdup2(&claim, sizeof(claim)));
    }
}

bool claims_include(const struct claims *claims, uint64_t address)
{
    return first_piece(claims, address, &(uint64_t){UINT64_MAX}) != NULL;
}

uint64_t claims_next_free(const struct claims *claims, uint64_t start, uint64_t end)
{
    for (uint64_t until = end; start < end && first_piece(claims, start, &until); until = end)
        start = until;
    return MIN(start, end);
}

uint64_t claims_bytes_of(const struct claims *claims, uint64_t start, uint64_t end,
                         enum region_kind kind)
{
    uint64_t bytes = 0;
    for (uint64_t until = end; start < end; start = until, until = end) {
        const struct region *claim = first_piece(claims, start, &until);
        bytes += claim && claim->use.kind == kind ? until - start : 0;
    }
    return bytes;
}

static struct region_use unclaimed_use(const struct mapping_usage *mapping)
{
    /* Shared anonymous memory has an inode and a path, but is no file. */
    bool is_file = mapping->inode && mapping->path[0] == '/' &&
                   !g_str_has_prefix(mapping->path, "/dev/zero") &&
                   !g_str_has_prefix(mapping->path, "/SYSV");
    return (struct region_use){.kind = is_file ? KIND_MAPPED_FILE : KIND_OTHER};
}

static void cut_mapping(const struct mapping_usage *mapping, const struct claims *claims,
                        GArray *regions)
{
    struct region *last = NULL;
    for (uint64_t start = mapping->start; start < mapping->end; start = last->end) {
        struct region region = {.start = start, .end = mapping->end};
        const struct region *claim = first_piece(claims, start, &region.end);
        region.use = claim ? claim->use : unclaimed_use(mapping);
        if (!region.use.name)
            region.use.name = mapping->path;
        memcpy(region.protection, mapping->protection, sizeof(region.protection));
        if (last && last->use.kind == region.use.kind && last->use.name == region.use.name &&
            last->use.owner == region.use.owner)
            last->end = region.end;
        else
            g_array_append_val(regions, region);
        last = &g_array_index(regions, struct region, regions->len - 1);
        last->sizes.reserved = last->end - last->start;
    }
}

/* Deals a total out in proportion to weights, in whole units, and loses nothing to rounding. */
struct dealer {
    uint64_t total;
    uint64_t weights;
    uint64_t unit;
};

static uint64_t deal(struct dealer *dealer, uint64_t weight, bool is_last)
{
    uint64_t share = dealer->total;
    if (!is_last && !weight)
        share = 0;
    else if (!is_last && weight < dealer->weights)
        share =
            (uint64_t)((__uint128_t)share * weight / dealer->weights) / dealer->unit * dealer->unit;
    dealer->total -= share;
    dealer->weights -= weight;
    return share;
}

/* The kernel gives sizes for whole mappings, and states for pages. */
static void share_sizes(struct page_map *pages, struct memory_sizes whole, struct region *regions,
                        guint count)
{
    g_autofree uint64_t *counts = g_new0(uint64_t, (size_t)count * PAGE_STATES);
    uint64_t sums[PAGE_STATES] = {0};
    for (guint i = 0; i < count; i++) {
        uint64_t first = (regions[i].start + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        for (uint64_t page = first; page < regions[i].end; page += PAGE_BYTES) {
            enum page_state state = page_map_state(pages, page);
            counts[i * PAGE_STATES + state]++;
            sums[state]++;
        }
    }
    /* Pages can change state between the two readings, and huge ones are told apart less well. */
    enum page_state own = sums[PAGE_PRIVATE] ? PAGE_PRIVATE : PAGE_SHARED;
    enum page_state common = sums[PAGE_SHARED] ? PAGE_SHARED : PAGE_PRIVATE;
    uint64_t private = MIN(whole.private, MIN(whole.resident, whole.proportional));
    struct dealer privates = {private, sums[own], PAGE_BYTES};
    struct dealer shareds = {whole.resident - private, sums[common], PAGE_BYTES};
    struct dealer proportions = {whole.proportional - private, sums[common], 1};
    struct dealer swaps = {whole.swapped, sums[PAGE_SWAPPED], PAGE_BYTES};
    for (guint i = 0; i < count; i++) {
        const uint64_t *weights = &counts[i * PAGE_STATES];
        struct memory_sizes *sizes = &regions[i].sizes;
        bool is_last = i + 1 == count;
        sizes->private = deal(&privates, weights[own], is_last);
        sizes->resident = sizes->private + deal(&shareds, weights[common], is_last);
        sizes->proportional = sizes->private + deal(&proportions, weights[common], is_last);
        sizes->swapped = deal(&swaps, weights[PAGE_SWAPPED], is_last);
    }
}

GArray *regions_divide(const struct process *process, const GArray *usage,
                       const struct claims *claims)
{
    SCOPED(page_map) pages = page_map_open(process);
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    for (guint i = 0; i < usage->len; i++) {
        const struct mapping_usage *mapping = &g_array_index(usage, struct mapping_usage, i);
        guint first = regions->len;
        cut_mapping(mapping, claims, regions);
        struct region *pieces = &g_array_index(regions, struct region, first);
        if (regions->len - first == 1)
            pieces->sizes = mapping->sizes;
        else if (mapping->sizes.resident || mapping->sizes.swapped)
            share_sizes(pages, mapping->sizes, pieces, regions->len - first);
    }
    return regions;
}
