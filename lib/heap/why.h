/* Why some objects are alive: the paths to them, and what would go if they went. */
#pragma once

#include "heap/class_totals.h"

struct holder_path {
    const char *path;
    /* For a class: the instances that the path is the shortest to. Else the references along it. */
    uint64_t count;
    uint64_t address;            /* of the first instance, or of the first that refers */
    struct heap_totals retained; /* for a class: those instances, and what only instances hold */
};

/* It is valid for as long as the heap is. */
struct why {
    const struct heap *heap;
    const char *class_name; /* NULL for a holder whose objects are of several classes */
    const char *holder;     /* the name, if that of a holder was given */
    bool with_subclasses;
    uint64_t address; /* 0 unless it is about one object */
    const char *file; /* where that object was allocated, or NULL */
    int32_t line;
    struct heap_totals own;
    struct heap_totals retained;       /* they, and all that only they keep alive */
    GArray *classes;                   /* struct class_total: `retained` by class */
    struct heap_totals shared_with_vm; /* more, which only they and stacks or the VM hold */
    struct heap_totals unrooted;       /* further instances, in a dump, that no root reaches */
    GArray *subclasses; /* struct class_total: their instances, if the class has none; or NULL */
    GArray *paths;      /* struct holder_path: the shortest first, or the heaviest */
    GStringChunk *texts;
};

/* Each fails if the heap has no such thing. */
MUST_CHECK struct error *why_of_address(const struct heap *heap, uint64_t address,
                                        struct why **why);
/* The name is that of a class or, if there is no such class, that of a holder. */
MUST_CHECK struct error *why_of_name(const struct heap *heap, const char *name,
                                     bool with_subclasses, struct why **why);
void why_destroy(struct why *why);
DEFINE_SCOPED(why)
