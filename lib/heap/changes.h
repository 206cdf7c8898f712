/* How a heap differs from an earlier one. The earlier heap may be destroyed afterwards. */
#pragma once

#include "heap/leaks.h"
#include "heap/routes.h"
#include "heap/unrooted.h"

enum object_age {
    AGE_OLD,
    AGE_NEW,
    AGE_PASSING, /* new, but gone a moment later */
};

/* An old object that is no longer of the size that it was. */
struct resized {
    uint32_t object;
    int64_t length;
    int64_t bytes;
};

struct changes {
    const struct heap *heap;
    struct routes *routes;
    uint8_t *ages;
    uint8_t *renewals; /* enum leak_renewal */
    LARGE_LIST(struct resized) resized;
    struct heap_totals before;
    struct unrooted_growth unrooted;
    bool seem_unrelated; /* next to no object is at the same address in both */
};

struct changes *changes_between(const struct heap *earlier, const struct heap *later);
/* A heap that has not changed, until changes_lengthen() says that an object has. */
struct changes *changes_none(const struct heap *heap);
void changes_lengthen(struct changes *changes, uint32_t object, uint32_t length);
void changes_destroy(struct changes *changes);
DEFINE_SCOPED(changes)

/* Drops the growth that has gone again in `next`, a heap from a moment later. */
void changes_confirm(struct changes *changes, const struct heap *next, bool was_compacted);
/* The least that one more entry adds to a collection or a String. */
int64_t heap_entry_bytes(enum heap_type type);
/* The totals of the objects that were reached. */
struct heap_totals routes_totals(const struct routes *routes);
/* Groups the growth under the old objects that hold it. The caller ranks the rows. */
struct leaks *changes_find_leaks(const struct changes *changes);
