/*
 * What malloc holds and what of that is in use, read from its own structures while the process
 * runs. They are found by their shape, since distributions strip the allocators.
 */
#pragma once

#include "arch.h"
#include "maps/opened_modules.h"
#include "maps/regions.h"
#include "process/page_map.h"

struct malloc_arena {
    const char *name; /* interned */
    uint64_t held;    /* taken from the kernel and not given back */
    uint64_t in_use;
    uint64_t returnable; /* whole free pages that are resident, which the allocator can give back */
    uint64_t resident;   /* filled in once the regions are known */
};

struct malloc_usage {
    const char *allocator; /* "glibc", "jemalloc", or NULL if its structures were not found */
    bool approximate;      /* they kept changing, or are of a newer version */
    GArray *arenas;        /* struct malloc_arena */
};

static inline bool malloc_is_glibc(const struct malloc_usage *usage)
{
    return g_strcmp0(usage->allocator, "glibc") == 0;
}

struct malloc_search {
    const struct process *process;
    const GArray *maps;
    const struct opened_module *allocator;
    struct claims *claims; /* gets the arenas' ranges; those of Ruby's heap are in it already */
    struct malloc_usage *usage;
    struct page_map *pages;
    bool sizes_only; /* only the claims are wanted, so no free list need be walked */
};

/* The resident whole pages of a free range. The range is not trusted to be mapped. */
static inline uint64_t returnable_in(const struct malloc_search *search, uint64_t start,
                                     uint64_t end)
{
    const struct mapping *mapping = maps_find(search->maps, start);
    if (end - start < PAGE_BYTES || !mapping || !mapping_is_searchable(mapping))
        return 0;
    return page_map_bytes_in_use(search->pages, start, MIN(end, mapping->end));
}

/* Each gives false if it finds no arena. */
bool glibc_read_arenas(const struct malloc_search *search);
bool jemalloc_read_arenas(const struct malloc_search *search);
/* Blocks with a mapping of their own. It searches what has no claim yet, so it comes last. */
void glibc_read_mapped_blocks(const struct malloc_search *search);
/* Freed blocks of over 1 KiB in the threads' caches, which count as in use. From glibc 2.42. */
uint64_t glibc_large_cached_bytes(const struct malloc_search *search);

#define GLIBC_CHUNK_FLAGS 7U /* in the word with its size */

/* Safe-linking, from glibc 2.32 on: PROTECT_PTR shifts by 12, whatever the page size. */
static inline uint64_t glibc_reveal(uint64_t link, uint64_t address_of_link)
{
    return link ^ address_of_link >> 12;
}
