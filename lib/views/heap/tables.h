/* The flat lists of `memprof heap`, which every format shows. */
#pragma once

#include "holdings/holdings.h"
#include "render/table.h"

extern const struct table_column heap_memory_columns[], heap_class_columns[], heap_waste_columns[];

/* In the order of enum memory_part, or for people the largest first and without the empty ones. */
struct table *table_of_memory(const struct holdings *holdings, bool for_people);
/* The first `top` of `classes`, which are struct class_total. */
struct table *table_of_classes(const struct heap *heap, const GArray *classes, size_t top);
struct table *table_of_waste(const struct holdings *holdings, size_t top, uint64_t min_bytes);
