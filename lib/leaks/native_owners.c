/*
 * A sample does not say which object owns its block, so objects and samples are joined by line.
 * Buffers that Ruby can measure come off first. An object that wraps a C struct is then taken to
 * own what its line allocates for each such object, on average.
 */
#include "leaks/native_owners.h"

#include "base/log.h"
#include "base/numbers.h"
#include "leaks/frames.h"
#include "tables/decode.h"

/* Fewer objects than this cannot own memory that accumulates through the wait. */
#define MIN_OWNERS 3
/* The VM's tables for a method, a class or a symbol are not in the size that it reports. */
#define UNREPORTED_FACTOR 2
/* What an entry takes in a Hash that has just doubled. In an Array or a String it takes less. */
#define MAX_BYTES_PER_ENTRY 64
#define MIN_FREED_SHARE 0.1
/* Polls miss memory that is taken and freed between two, so they may see so little of a fall. */
#define MAX_UNSEEN_FALLS 20

/* The recorded objects of one class at one line, or of one class anywhere. */
struct kind {
    const char *class_name;
    uint64_t allocated;
    uint64_t live;
    uint64_t dead;      /* not counting the types whose buffers can be measured */
    uint64_t dead_data; /* those of them that wrap a C struct */
    uint64_t live_data;
};

/* The recorded objects of one line. */
struct objects {
    const char *file;
    int32_t line;
    uint64_t live_buffers;
    uint64_t dead_buffers;
    GHashTable *kinds; /* by class */
};

struct owners {
    struct leaks *leaks;
    GHashTable *by_place; /* struct objects */
    GHashTable *by_class; /* struct kind */
};

static GHashTable *kinds_create(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static void objects_destroy(void *item)
{
    g_hash_table_unref(((struct objects *)item)->kinds);
    g_free(item);
}

static void add_kind(GHashTable *kinds, struct kind more)
{
    struct kind *kind = g_hash_table_lookup(kinds, more.class_name);
    if (!kind) {
        g_hash_table_insert(kinds, (char *)more.class_name, g_memdup2(&more, sizeof(more)));
        return;
    }
    kind->allocated += more.allocated;
    kind->live += more.live;
    kind->dead += more.dead;
    kind->dead_data += more.dead_data;
    kind->live_data += more.live_data;
}

static struct objects *objects_at(struct owners *owners, const char *file, int32_t line)
{
    g_autofree char *place = place_key(file, line);
    struct objects *objects = g_hash_table_lookup(owners->by_place, place);
    if (!objects) {
        objects = g_new(struct objects, 1);
        *objects = (struct objects){.file = file, .line = line, .kinds = kinds_create()};
        g_hash_table_insert(owners->by_place, g_steal_pointer(&place), objects);
    }
    return objects;
}

static void count_objects(struct owners *owners, const struct process_profile *recorded,
                          const struct snapshot *snapshot)
{
    guint count = recorded->rows->len;
    g_autofree uint64_t *buffers = g_new0(uint64_t, count);
    g_autofree uint64_t *live = g_new0(uint64_t, count);
    g_autofree uint64_t *data = g_new0(uint64_t, count);
    for (uint32_t i = 1; i < snapshot->heap->first_root; i++) {
        const struct heap_object *object = heap_at(snapshot->heap, i);
        uint32_t row = heap_site(snapshot->heap, i)->row;
        if (row >= count)
            continue;
        live[row]++;
        if (!object->embedded)
            buffers[row] += rise(snapshot->smallest_slot, object->bytes);
        data[row] += object->type == HEAP_DATA;
    }
    const GArray *garbage = snapshot->garbage.rows;
    for (guint i = 1; i < count; i++) {
        const struct profile_row *row = &g_array_index(recorded->rows, struct profile_row, i);
        if (!row->file)
            continue;
        struct garbage_row dead = garbage && i < garbage->len
                                      ? g_array_index(garbage, struct garbage_row, i)
                                      : (struct garbage_row){0};
        struct objects *objects =
            objects_at(owners, process_profile_name(recorded, row->file), row->line);
        objects->live_buffers += buffers[i] * recorded->sample;
        objects->dead_buffers += dead.buffer_bytes * recorded->sample;
        struct kind kind = {process_profile_name(recorded, row->class_name),
                            row->allocated,
                            live[i],
                            dead.opaque,
                            dead.data,
                            data[i]};
        add_kind(objects->kinds, kind);
        add_kind(owners->by_class, kind);
    }
}

/* Marks up to `wanted` of the line's bytes as owned, and gives how many that was. */
static uint64_t take(struct native_line *line, double wanted)
{
    uint64_t taken = (uint64_t)MIN(wanted, (double)line->unowned);
    line->unowned -= taken;
    return taken;
}

/* Like take(), but only from the bytes that were allocated through Ruby's own functions. */
static uint64_t take_for_ruby(struct native_line *line, double wanted)
{
    uint64_t taken = take(line, MIN(wanted, (double)line->held_by_ruby));
    line->held_by_ruby -= taken;
    return taken;
}

static uint64_t take_for_core(struct native_line *line, double wanted)
{
    uint64_t taken = take_for_ruby(line, MIN(wanted, (double)line->held_by_core));
    line->held_by_core -= taken;
    return taken;
}

static double share_of(uint64_t objects, const struct kind *kind)
{
    return kind->allocated ? MIN((double)objects / (double)kind->allocated, 1) : 0;
}

/* The kinds that may own a line's memory: those made there, and the receivers of its method. */
static GPtrArray *kinds_for(const struct owners *owners, const struct native_line *line)
{
    GPtrArray *kinds = g_ptr_array_new();
    const struct objects *objects = g_hash_table_lookup(owners->by_place, line->place);
    g_autoptr(GList) made_there = objects ? g_hash_table_get_values(objects->kinds) : NULL;
    for (const GList *at = made_there; at; at = at->next)
        g_ptr_array_add(kinds, at->data);
    if (line->receiver && !(objects && g_hash_table_contains(objects->kinds, line->receiver)) &&
        g_hash_table_contains(owners->by_class, line->receiver))
        g_ptr_array_add(kinds, g_hash_table_lookup(owners->by_class, line->receiver));
    return kinds;
}

/* If the GC has freed many of a kind and the line's memory never fell, they do not own it. */
static bool outlasts_objects(const struct native_line *line, const struct kind *kind)
{
    double freed = 1 - share_of(kind->live + kind->dead, kind);
    return freed >= MIN_FREED_SHARE && line->most_held >= line->unowned / 2 &&
           native_line_accumulates(line) &&
           (double)line->course.fallen < (double)line->most_held * freed / MAX_UNSEEN_FALLS;
}

/*
 * Until a GC frees some, nothing shows that dead objects own a line's memory. That is then presumed
 * only of the classes of the library that took it. A foreign function knows no Ruby object.
 */
static bool may_own(const struct kind *kind, const struct native_line *line)
{
    if (line->held_by_core > line->unowned / 2 || !native_line_accumulates(line) ||
        line->course.fallen > line->most_held / MAX_UNSEEN_FALLS)
        return true;
    size_t length = strcspn(kind->class_name, ":");
    return !line->is_foreign &&
           (!line->library ||
            (strlen(line->library) == length && !strncmp(line->library, kind->class_name, length)));
}

static void give_to_garbage(const GPtrArray *kinds, struct native_line *line)
{
    double most = 0;
    for (guint i = 0; i < kinds->len; i++) {
        const struct kind *kind = kinds->pdata[i];
        /* The VM's caches have names in brackets. They die at random, and own next to nothing. */
        if (kind->allocated < MIN_OWNERS || *kind->class_name == '(' ||
            outlasts_objects(line, kind))
            continue;
        if (may_own(kind, line))
            most = MAX(most, share_of(kind->dead_data, kind) * (double)line->course.allocated);
        most = MAX(most, MIN(share_of(kind->dead, kind) * (double)line->allocated_by_ruby,
                             (double)line->held_by_ruby));
    }
    line->garbage = take(line, most);
}

static uint64_t objects_in_row(const struct leak *leak, const struct native_line *line,
                               const struct kind *kind, bool anywhere)
{
    uint64_t objects = 0;
    for (guint i = 0; i < leak->sites->len; i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        if (!site->file || g_strcmp0(site->class_name, kind->class_name) != 0)
            continue;
        g_autofree char *place = place_key(site->file, site->line);
        objects += anywhere || g_str_equal(place, line->place) ? site->retained : 0;
    }
    return objects;
}

static void give_to_holders(const struct owners *owners, const GPtrArray *kinds,
                            struct native_line *line)
{
    const struct kind *kind = NULL;
    for (guint i = 0; i < kinds->len; i++) {
        const struct kind *other = kinds->pdata[i];
        if (other->live_data > (kind ? kind->live_data : 0))
            kind = other;
    }
    if (!kind)
        return;
    bool anywhere = kind == g_hash_table_lookup(owners->by_class, kind->class_name);
    GArray *rows = owners->leaks->rows;
    g_autofree uint64_t *held = g_new0(uint64_t, rows->len);
    uint64_t in_rows = 0;
    bool piles_up = false;
    for (guint i = 0; i < rows->len; i++) {
        const struct leak *leak = &g_array_index(rows, struct leak, i);
        held[i] = objects_in_row(leak, line, kind, anywhere);
        in_rows += held[i];
        piles_up |= held[i] >= MIN_OWNERS && leak->trend >= TREND_UNCLEAR;
    }
    /* Objects that pile up may be larger than the average. A few that stay must not hide a leak. */
    double usual = share_of(kind->live_data, kind) * (double)line->course.allocated;
    if (kind->live_data < MIN_OWNERS && native_line_accumulates(line))
        usual = MIN(usual, (double)line->unowned / MIN_OWNERS);
    double owned = (double)take(line, piles_up ? (double)line->unowned : usual);
    for (guint i = 0; in_rows && i < rows->len; i++)
        g_array_index(rows, struct leak, i).native_bytes +=
            (uint64_t)(owned * (double)held[i] / (double)MAX(in_rows, kind->live_data));
}

/* Takes the buffers that Ruby can measure off their lines, and gives the bytes that this covers. */
static uint64_t give_to_buffers(const struct owners *owners, const struct native_lines *lines)
{
    uint64_t measured = 0;
    for (guint i = 0; i < lines->all->len; i++) {
        struct native_line *line = lines->all->pdata[i];
        const struct objects *objects = g_hash_table_lookup(owners->by_place, line->place);
        uint64_t buffers = objects ? objects->live_buffers + objects->dead_buffers : 0;
        uint64_t taken = take(line, (double)buffers);
        /* Samples can fall a little short. Far larger buffers were grown at another line. */
        measured += MIN(buffers, taken + taken / 4);
        line->held_by_ruby = rise(taken, line->held_by_ruby);
        line->held_by_core = rise(taken, line->held_by_core);
    }
    return measured;
}

/* A collection or a String grows at the lines that add to it, not at the one that made it. */
static uint64_t give_to_stores(const struct leaks *leaks, const struct native_lines *lines)
{
    uint64_t taken = 0;
    for (guint row = 0; row < leaks->rows->len; row++) {
        const struct leak *leak = leak_at(leaks, row);
        uint64_t own_growth = (uint64_t)MAX(leak_heap_bytes(leak), 0);
        for (guint i = 0; i < leak->sites->len; i++)
            own_growth = rise(g_array_index(leak->sites, struct leak_site, i).bytes, own_growth);
        for (guint i = 0; i < leak->stores->len; i++) {
            const struct leak_frame *at = &g_array_index(leak->stores, struct leak_store, i).place;
            struct native_line *line = native_line_at(lines, at->file, at->line);
            if (!line || leak->bytes <= 0)
                continue;
            uint64_t bytes = take_for_ruby(line, (double)leak->bytes * UNREPORTED_FACTOR);
            taken += MIN(bytes, own_growth);
        }
    }
    return taken;
}

/*
 * What Ruby itself took at a line that appends is the buffer of what it appends to. That may have
 * been emptied since, or have passed to a frozen copy, so no row need show it.
 */
static void give_to_appends(const struct store_log *log, const struct native_lines *lines)
{
    g_autoptr(GArray) stacks = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_array_set_size(stacks, log->sites->len);
    const struct store_site *sites = (const void *)log->sites->data;
    for (guint i = 1; i < stacks->len; i++)
        g_array_index(stacks, uint32_t, i) = sites[i].added ? sites[i].stack : 0;
    SCOPED(named_stacks) named = NULL;
    if (!log_if_error(named_stacks_create(&log->source, stacks, &named), "naming the appends"))
        return;
    for (guint i = 1; i < stacks->len; i++) {
        const struct stack *stack = named_stack(named, i);
        struct native_line *line =
            stack ? native_line_at(lines, stack->frame->file->bytes, stack->frame->line) : NULL;
        if (line)
            take_for_core(line, (double)sites[i].added * MAX_BYTES_PER_ENTRY);
    }
}

/* A buffer can pass to an object of another line, as when a substring comes to share it. */
static void give_to_sites(const struct leaks *leaks, const struct native_lines *lines)
{
    for (guint row = 0; row < leaks->rows->len; row++) {
        const struct leak *leak = leak_at(leaks, row);
        double left = (double)leak_heap_bytes(leak);
        for (guint i = 0; i < leak->sites->len && left > 0; i++) {
            const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
            struct native_line *line = native_line_at(lines, site->file, site->line);
            if (line)
                left -= (double)take_for_core(line, left);
        }
    }
}

/* The heap's pages are taken at whichever line finds no free slot. */
static void spread_over_lines(const struct native_lines *lines, uint64_t bytes)
{
    double candidates = 0;
    for (guint i = 0; i < lines->all->len; i++) {
        const struct native_line *line = lines->all->pdata[i];
        candidates += (double)MIN(line->unowned, line->held_by_ruby);
    }
    for (guint i = 0; candidates > 0 && i < lines->all->len; i++) {
        struct native_line *line = lines->all->pdata[i];
        take_for_ruby(line,
                      (double)bytes * (double)MIN(line->unowned, line->held_by_ruby) / candidates);
    }
}

static struct garbage_place most_garbage(const struct owners *owners,
                                         const struct native_lines *lines)
{
    struct garbage_place most = {0};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, owners->by_place);
    for (void *place, *item; g_hash_table_iter_next(&iterator, &place, &item);) {
        const struct objects *objects = item;
        const struct native_line *line = g_hash_table_lookup(lines->by_place, place);
        uint64_t bytes = objects->dead_buffers + (line ? line->garbage : 0);
        if (bytes > most.bytes)
            most = (struct garbage_place){objects->file, objects->line, bytes,
                                          bytes / 2 > objects->dead_buffers ? line : NULL};
    }
    if (most.file)
        most.file = g_string_chunk_insert_const(owners->leaks->texts, most.file);
    return most;
}

struct garbage_place native_find_owners(struct native_lines *lines, const struct store_log *stores,
                                        const struct snapshot *snapshot, uint64_t heap_growth,
                                        struct leaks *leaks)
{
    g_autoptr(GHashTable) by_place =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, objects_destroy);
    g_autoptr(GHashTable) by_class = kinds_create();
    struct owners owners = {leaks, by_place, by_class};
    SCOPED(process_profile) recorded = NULL;
    if (log_if_error(tables_name_rows(&stores->source, &recorded),
                     "joining native memory to objects"))
        count_objects(&owners, recorded, snapshot);

    uint64_t measured = give_to_buffers(&owners, lines);
    measured += give_to_stores(leaks, lines);
    give_to_sites(leaks, lines);
    give_to_appends(stores, lines);
    for (guint i = 0; i < lines->all->len; i++) {
        struct native_line *line = lines->all->pdata[i];
        if (!line->unowned)
            continue;
        g_autoptr(GPtrArray) kinds = kinds_for(&owners, line);
        give_to_garbage(kinds, line);
        give_to_holders(&owners, kinds, line);
    }
    spread_over_lines(lines, rise(measured, heap_growth));
    return most_garbage(&owners, lines);
}
