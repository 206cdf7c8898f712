/* Tells which pages are in memory without touching them, as reading them would. */
#pragma once

#include "process/process.h"

struct page_map;

enum page_state {
    PAGE_ABSENT,
    PAGE_PRIVATE,
    PAGE_SHARED,
    PAGE_SWAPPED,
    PAGE_STATES,
};

struct page_map *page_map_open(const struct process *process);
void page_map_destroy(struct page_map *map);
DEFINE_SCOPED(page_map)
/* Quickest for addresses that ascend. */
enum page_state page_map_state(struct page_map *map, uint64_t address);

/* The bytes of a range's whole pages that are in memory or in swap; 0 if that is not known. */
uint64_t page_map_bytes_in_use(struct page_map *map, uint64_t start, uint64_t end);
/* The same for a single range that starts a page. */
uint64_t process_bytes_in_use(const struct process *process, uint64_t address, uint64_t size);
