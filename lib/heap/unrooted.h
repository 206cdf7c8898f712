/*
 * The objects of a dump that none of its roots reaches. They are garbage, or are held in a way that
 * the dump does not show.
 */
#pragma once

#include "heap/routes.h"

#define UNROOTED_EXPLANATION                                                                       \
    "Such objects are garbage, or are held in a way that Ruby's dumps do not show; `memprof "      \
    "dump` can tell which"

/* Adds a root for what looks like finalizers, if a heap that is not sealed yet may lack them. */
void unrooted_infer_finalizers(struct heap *heap);

struct unrooted_growth {
    uint32_t class_name; /* a text of the later heap; 0 if no class gained any */
    struct heap_totals gained;
};

/* The class whose unrooted instances gained the most bytes. `earlier_unrooted` may be NULL. */
struct unrooted_growth unrooted_find_growth(const struct heap *earlier,
                                            const bool *earlier_unrooted,
                                            const struct routes *later);
