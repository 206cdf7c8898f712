/*
 * Arrays whose size goes with that of a target's heap. Each is in memory or, if base/spill.h says
 * so, in a mapped file. Like g_new0(), nothing here fails. A file may be far larger than the memory
 * that caches it, so passes in the order of the indexes are cheap, and scattered writes are not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/scope.h"

/* Zeroed, and never NULL. */
#define large_new(type, count) ((type *)large_allocate(count, sizeof(type)))
/* Takes NULL too. */
void large_free(void *items);
/* As g_autofree: `SCOPED_LARGE uint32_t *depths = large_new(uint32_t, count)`. */
#define SCOPED_LARGE __attribute__((cleanup(large_leave_scope)))

/*
 * An array that grows, and then moves. It starts as {0}, and ends with large_free(list.at) or, if
 * it is declared SCOPED_LARGE, with its scope. Lower `count` to drop items. The macros evaluate
 * `list` more than once.
 */
#define LARGE_LIST(type)                                                                           \
    struct {                                                                                       \
        type *at;                                                                                  \
        uint32_t count;                                                                            \
    }

typedef LARGE_LIST(uint32_t) index_list;

#define list_reserve(list, more)                                                                   \
    ((list)->at = large_reserve((list)->at, (size_t)(list)->count + (more), sizeof(*(list)->at)))
/* The item must not be read from the same list. */
#define list_push(list, ...)                                                                       \
    (list_reserve(list, 1), (list)->at[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
#define list_append(list, items, more)                                                             \
    (list_reserve(list, more),                                                                     \
     memcpy(&(list)->at[(list)->count], items, (more) * sizeof(*(list)->at)),                      \
     (void)((list)->count += (more)))
#define list_pop(list) ((list)->at[--(list)->count])
#define list_sort(list, compare) large_sort((list)->at, (list)->count, sizeof(*(list)->at), compare)

/* As qsort(), which would take a copy of all the items from malloc. */
void large_sort(void *items, size_t count, size_t item_size, GCompareFunc compare);

/* Private. */

struct large_header {
    _Alignas(16) size_t capacity; /* in bytes, after this header */
    int fd;                       /* or -1 */
};

void *large_allocate(size_t count, size_t item_size);
void *large_grow(void *items, size_t bytes);

static inline void *large_reserve(void *items, size_t count, size_t item_size)
{
    bool fits = items && count * item_size <= ((struct large_header *)items)[-1].capacity;
    return G_LIKELY(fits) ? items : large_grow(items, count * item_size);
}

static inline void large_leave_scope(void *variable)
{
    void *items;
    memcpy(&items, variable, sizeof(items));
    large_free(items);
}
