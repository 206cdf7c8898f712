/* Memory that could go without changing the program's data. */
#pragma once

#include "holdings/tree.h"

enum waste_kind {
    WASTE_DUPLICATE_STRINGS, /* every copy but one */
    WASTE_SPARE_CAPACITY,
    WASTE_KINDS,
};

struct waste {
    enum waste_kind kind;
    const struct tree_row *holder; /* the root stands for the holders that have no row */
    struct heap_totals totals;
};

/* Gives struct waste, the most bytes first. Duplicates are found only if the heap has digests. */
GArray *waste_find(const struct holder_tree *tree);

/* The bytes of a String's, an Array's or a Hash's buffer that its contents do not need. */
uint64_t spare_capacity_of(const struct heap_object *object);
/* Whether an object of this size, as memsize_of gives it, is likely to have no buffer. */
bool is_size_of_slot(uint64_t bytes);
