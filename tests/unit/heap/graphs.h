/* Small heaps for the tests, described by address. */
#pragma once

#include "heap/builder.h"
#include "heap/leaks.h"

/* Objects go by a number from 1, which gives their address unless `moved` is set. */
struct sketch {
    GArray *nodes; /* struct node; the first is blank */
    GArray *globals;
    bool moved; /* as after a compaction that moves every object */
};

struct node {
    enum heap_type type;
    const char *class_name;
    uint32_t bytes;
    uint32_t length; /* of a String; a collection's is its number of edges */
    int32_t line;    /* of its allocation in app.rb, or 0 */
    GArray *edges;   /* struct edge */
};

struct edge {
    const char *label; /* or NULL */
    uint32_t target;
};

struct sketch *sketch_create(void);
void sketch_destroy(struct sketch *sketch);
DEFINE_SCOPED(sketch)

/* `class_name` is Array, Hash, String or any other. The object has 40 bytes. */
uint32_t sketch_add(struct sketch *sketch, const char *class_name);
struct node *sketch_at(const struct sketch *sketch, uint32_t node);
/* With `from` 0, `label` names a global. Returns `to`. */
uint32_t sketch_link(struct sketch *sketch, uint32_t from, const char *label, uint32_t to);
/* Adds `count` objects, each with up to three references to any of them, and gives the first. */
uint32_t sketch_add_random(struct sketch *sketch, GRand *random, uint32_t count);

/* Every object keeps its number as its index. The classes follow, as constants of Object. */
struct heap *sketch_build(const struct sketch *sketch);
/* What `memprof leaks` finds between the two. */
struct leaks *leaks_between(const struct heap *earlier, const struct heap *later);
