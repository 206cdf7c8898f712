/*
 * Routes as a programmer would write them. A path goes by a number, and routes that read the same
 * have the same one. Hidden objects add nothing to it, and a chain that repeats itself is cut.
 */
#pragma once

#include "heap/routes.h"

/* What follows the path of a module, in the name of a holder that is only a part of it. */
#define SUFFIX_OF_CONSTANTS " → (constants)"
#define SUFFIX_OF_ANCESTORS " → (ancestors)"
#define SUFFIX_OF_METHODS " → (methods)"
#define SUFFIX_OF_CACHES " → (code and caches)"

struct paths;

struct paths *paths_create(const struct routes *routes);
void paths_destroy(struct paths *paths);
DEFINE_SCOPED(paths)

/* The path of an object, which must have been reached. */
uint32_t path_to(struct paths *paths, uint32_t object);
/* The path that the edge's target would have if its route ended with this edge. */
uint32_t path_along(struct paths *paths, uint32_t parent, struct heap_name edge);
/* The same, with `path` in place of the parent's own. */
uint32_t path_after(struct paths *paths, uint32_t path, uint32_t parent, struct heap_name edge);
/* The path, and then any number of links of a chain. */
uint32_t path_and_so_on(struct paths *paths, uint32_t path);
/* The caller frees it. */
char *path_text(const struct paths *paths, uint32_t path);
/* The path's last name that the code has, as in Shop#@orders. The caller frees it. */
char *path_owner(const struct paths *paths, uint32_t path);
/* Whether it leads through a linked structure, and was cut for that. */
bool path_is_in_chain(const struct paths *paths, uint32_t path);

struct weighed_path {
    uint32_t path;
    uint64_t weight;
};

/* Where several differ only in their keys, those that do not stand out become one with `[*]`. */
void paths_fold_alike(struct paths *paths, struct weighed_path *list, size_t count);
