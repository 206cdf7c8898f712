#include "leaks/from_stores.h"

#include "heap/changes.h"

/* The first heap stands for the later one too, with its collections resized as the log says. */
struct leaks *leaks_from_stores(const struct store_log *log, const struct heap *first,
                                bool addresses_hold)
{
    SCOPED(changes) changes = changes_none(first);
    for (uint32_t i = 1; addresses_hold && i < first->first_root; i++) {
        const struct heap_object *object = heap_at(first, i);
        uint32_t index = heap_has_length(object) && changes->routes->tiers[i]
                             ? store_log_find(log, object->address, heap_site(first, i)->row)
                             : 0;
        uint64_t length =
            index ? g_array_index(log->holders, struct store_holder, index).length : 0;
        if (length > object->length)
            changes_lengthen(changes, i, (uint32_t)MIN(length, UINT32_MAX));
    }
    return changes_find_leaks(changes);
}
