/* Why some objects are alive: the paths to them, and what would go if they went. */
#pragma once

#include "heap/graph.h"
#include "heap/leaks.h"

struct holder_path {
    const char *path;
    /* For a class: the instances that the path is the shortest to. Else the references along it. */
    uint64_t count;
    uint64_t address;            /* of the first instance, or of the first that refers */
    struct heap_totals retained; /* for a class: those instances, and what only instances hold */
};

struct why {
    const char *class_name;
    uint64_t address; /* 0 if it is about all of the class's instances */
    const char *file; /* where that object was allocated, or NULL */
    int32_t line;
    struct heap_totals own;
    struct heap_totals retained; /* they, and all that only they keep alive */
    struct heap_totals unrooted; /* further instances, in a dump, that no root reaches */
    GArray *paths;               /* struct holder_path: the shortest first, or the heaviest */
    GStringChunk *texts;
};

/* Each fails if the heap has no such thing. */
MUST_CHECK struct error *why_of_address(const struct heap *heap, uint64_t address,
                                        struct why **why);
MUST_CHECK struct error *why_of_class(const struct heap *heap, const char *name, struct why **why);
void why_destroy(struct why *why);
DEFINE_SCOPED(why)
