/* Objects and bytes by class. */
#pragma once

#include "heap/graph.h"

struct class_total {
    uint32_t name; /* a text of the heap */
    struct heap_totals totals;
};

struct class_totals;

struct class_totals *class_totals_create(void);
void class_totals_destroy(struct class_totals *classes);
DEFINE_SCOPED(class_totals)

void class_totals_add(struct class_totals *classes, uint32_t name, struct heap_totals more);
/* Gives struct class_total, the most bytes first. */
GArray *class_totals_list(const struct class_totals *classes);
