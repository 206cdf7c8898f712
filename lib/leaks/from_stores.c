#include "leaks/from_stores.h"

#include "base/log.h"
#include "heap/changes.h"
#include "leaks/frames.h"

/* The first heap stands for the later one too, with its collections resized as the log says. */
struct leaks *leaks_from_stores(const struct store_log *log, const struct heap *first)
{
    SCOPED(changes) changes = changes_none(first);
    for (uint32_t i = 1; i < first->first_root; i++) {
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

/* By holder: the agent's stack of the line that added most to it, or else stored most. Or 0. */
static GArray *main_stacks(const struct store_log *log)
{
    GArray *stacks =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), log->holders->len);
    g_autofree uint32_t *best = g_new0(uint32_t, log->holders->len);
    const struct store_site *sites = (const void *)log->sites->data;
    for (guint i = 1; i < log->sites->len; i++) {
        uint32_t holder = sites[i].holder;
        const struct store_holder *record =
            &g_array_index(log->holders, struct store_holder, holder);
        const struct store_site *other = &sites[best[holder]];
        if (!holder || record->moved_to || !record->length || !sites[i].stack)
            continue;
        if (!best[holder] || sites[i].added > other->added ||
            (sites[i].added == other->added && sites[i].hits > other->hits)) {
            best[holder] = i;
            g_array_index(stacks, uint32_t, holder) = sites[i].stack;
        }
    }
    return stacks;
}

static void add_holder(struct leak *leak, const struct store_log *log, uint32_t index)
{
    const struct store_holder *holder = &g_array_index(log->holders, struct store_holder, index);
    enum heap_type type = index < log->types->len ? log->types->data[index] : 0;
    /* The lengths come from the target, and no real one has more than 32 bits. */
    int64_t added = (int64_t)(uint32_t)holder->length - (uint32_t)holder->first_length;
    if (!leak->holders++) {
        leak->address = holder->address;
        leak->is_string = type == HEAP_STRING;
        leak->class_name = leak->is_string      ? "String"
                           : type == HEAP_HASH  ? "Hash"
                           : type == HEAP_ARRAY ? "Array"
                                                : "(unknown)";
    }
    leak->entries_added += added;
    leak->bytes += added * heap_entry_bytes(type);
    struct leak_member member = {holder->address, holder->row, (uint32_t)holder->length, true};
    g_array_append_val(leak->members, member);
}

/*
 * No hook sees a collection die. If a line has left some alone for the last eighth of the wait
 * or longer, and has begun others, they are taken for batches that were dropped.
 */
static bool fills_one_after_another(const struct leak *leak, const struct store_log *log)
{
    guint newest_began = 0;
    for (guint i = 0; i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t index = store_log_find(log, member->address, member->row);
        if (member->row)
            newest_began = MAX(newest_began, store_log_span(log, index).first);
    }
    int64_t in_dropped = 0;
    for (guint i = 0; i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t index = store_log_find(log, member->address, member->row);
        guint last = store_log_span(log, index).last;
        if (last && last <= newest_began && last < log->ticks->len - log->ticks->len / 8)
            in_dropped += member->length;
    }
    return leak->holders > 1 && in_dropped > leak->entries_added / 4;
}

struct leaks *leaks_by_storing_line(const struct store_log *log)
{
    struct leaks *leaks = leaks_create();
    g_autoptr(GArray) stacks = main_stacks(log);
    SCOPED(named_stacks) named = NULL;
    if (!log_if_error(named_stacks_create(&log->source, stacks, &named), "naming the stores"))
        return leaks;
    g_autoptr(GHashTable) by_line = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t index = 1; index < stacks->len; index++) {
        const struct stack *stack = named_stack(named, index);
        if (!stack)
            continue;
        g_autofree char *key = g_strdup_printf(
            "%u %u %u", stack->frame->id, stack->app_frame ? stack->app_frame->id : 0,
            index < log->types->len ? log->types->data[index] : 0);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(by_line, key));
        if (!number) {
            leaks_add_row(leaks, (struct leak){0});
            number = leaks->rows->len;
            g_hash_table_insert(by_line, g_steal_pointer(&key), GUINT_TO_POINTER(number));
        }
        add_holder(leak_at(leaks, number - 1), log, index);
    }
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = leak_at(leaks, i);
        leak->renewal = fills_one_after_another(leak, log) ? RENEWAL_BEGUN_ANEW : RENEWAL_NONE;
    }
    return leaks;
}
