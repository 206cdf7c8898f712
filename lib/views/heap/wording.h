/* The sentences of `memprof heap`. The caller frees each; all may hold any bytes of the target. */
#pragma once

#include "views/heap/heap.h"

const char *memory_part_meaning(enum memory_part part);
/* The root stands for the holders that are too small to have a row. */
const char *holder_name(const struct tree_row *row);
/* NULL for the code. */
const char *holder_class(const struct heap *heap, const struct tree_row *row);
/* Such as "Hash", "600 × String" or "1,000 linked Node"; "" for the code. */
char *holder_kind(const struct heap *heap, const struct tree_row *row);
/* Such as "18.0 MiB in 600 String, 2.0 MiB in 1 Hash". */
char *holder_contents(const struct heap *heap, const struct tree_row *row);
/* Whether that says more than the kind and the size do. */
bool holder_contents_add_something(const struct tree_row *row);
/* NULL if the answer is not about live objects. */
const struct tree_row *holder_in_answer(const struct holdings *holdings);

void heap_add_facts(const struct heap_view *view, const struct facts *facts);
/* What matters most, and what to do about it. */
char *heap_answer(const struct heap_view *view);
/* Gives sentences (char *) on how to read the figures, and on what a dump cannot tell. */
GPtrArray *heap_remarks(const struct heap_view *view);
/* The least that is worth showing as waste to a person. */
uint64_t min_waste_shown(const struct holdings *holdings);
/* What to do about the kinds of waste that are shown, or NULL if none is. */
char *waste_advice(const struct holdings *holdings);
