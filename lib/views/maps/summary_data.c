/* Scripts depend on these keys: add to them, but change none. */
#include "views/maps/views.h"

static void emit_sizes(struct emitter *emitter, struct memory_sizes sizes)
{
    emit_uint(emitter, "size_bytes", sizes.reserved);
    emit_uint(emitter, "rss_bytes", sizes.resident);
    emit_uint(emitter, "pss_bytes", sizes.proportional);
    emit_uint(emitter, "private_bytes", sizes.private);
    emit_uint(emitter, "swap_bytes", sizes.swapped);
}

static void emit_kinds(const struct address_space *space, struct emitter *emitter)
{
    emit_row_begin(emitter, "total");
    emit_sizes(emitter, space->total);
    emit_map_end(emitter);
    emit_list_begin(emitter, "summary");
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "kind", region_kind_name(kind));
        emit_sizes(emitter, space->by_kind[kind]);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_ruby_heap(const struct address_space *space, struct emitter *emitter)
{
    const struct ruby_heap_usage *heap = &space->heap;
    if (!heap->known) {
        emit_null(emitter, "ruby_heap");
        return;
    }
    emit_row_begin(emitter, "ruby_heap");
    emit_uint(emitter, "live_slots", heap->live_slots);
    emit_uint(emitter, "free_slots", heap->free_slots);
    emit_uint(emitter, "live_bytes", heap->live_bytes);
    emit_uint(emitter, "free_bytes", heap->free_bytes);
    emit_bool(emitter, "fragmented", ruby_heap_fragmentation(space) != 0);
    emit_map_end(emitter);
}

static void emit_arena_sizes(struct emitter *emitter, const struct malloc_arena *arena)
{
    emit_uint(emitter, "in_use_bytes", arena->in_use);
    emit_uint(emitter, "held_bytes", arena->held);
    emit_uint(emitter, "rss_bytes", arena->resident);
}

static void emit_malloc(const struct address_space *space, bool arenas, struct emitter *emitter)
{
    if (!space->malloc.allocator) {
        emit_null(emitter, "malloc");
        return;
    }
    emit_row_begin(emitter, "malloc");
    emit_string(emitter, "allocator", space->malloc.allocator);
    emit_arena_sizes(emitter, &space->malloc_total);
    emit_bool(emitter, "approximate", space->malloc.approximate);
    emit_bool(emitter, "fragmented", malloc_fragmentation(space) != 0);
    emit_map_end(emitter);
    if (!arenas)
        return;
    emit_list_begin(emitter, "arenas");
    for (guint i = 0; i < space->malloc.arenas->len; i++) {
        const struct malloc_arena *arena =
            &g_array_index(space->malloc.arenas, struct malloc_arena, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "name", arena->name);
        emit_arena_sizes(emitter, arena);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_findings(const struct address_space *space, struct emitter *emitter)
{
    g_autoptr(GPtrArray) findings = space_findings(space);
    emit_list_begin(emitter, "findings");
    for (guint i = 0; i < findings->len; i++)
        emit_string(emitter, NULL, findings->pdata[i]);
    emit_list_end(emitter);
}

static void emit_protections(const struct address_space *space, struct emitter *emitter)
{
    g_autoptr(GArray) totals = totals_by_protection(space);
    emit_list_begin(emitter, "protections");
    for (guint i = 0; i < totals->len; i++) {
        const struct protection_total *total = &g_array_index(totals, struct protection_total, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "protection", total->protection);
        emit_sizes(emitter, total->sizes);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

void region_emit(const struct region *region, const char *key, struct emitter *emitter)
{
    emit_row_begin(emitter, key);
    emit_string(emitter, "start", figure_address(region->start).text);
    emit_string(emitter, "end", figure_address(region->end).text);
    emit_string(emitter, "protection", region->protection);
    emit_string(emitter, "kind", region_kind_name(region->use.kind));
    emit_string(emitter, "name", region->use.name);
    emit_sizes(emitter, region->sizes);
    emit_map_end(emitter);
}

static void emit_modules(struct address_space *space, struct emitter *emitter)
{
    emit_list_begin(emitter, "modules");
    for (guint i = 0; i < space->images->len; i++) {
        struct loaded_image *image = &g_array_index(space->images, struct loaded_image, i);
        if (!image->is_file)
            continue;
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "path", image->path);
        emit_string(emitter, "base", figure_address(image->start).text);
        emit_string(emitter, "build_id", image->image ? elf_image_build_id(image->image) : NULL);
        emit_string(emitter, "symbols", image_symbols_kind(space->process, image));
        if (image->debug)
            emit_string(emitter, "debug_file", image->debug->path);
        if (image->deleted)
            emit_bool(emitter, "deleted", true);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

void space_emit(struct address_space *space, struct space_view view, struct emitter *emitter)
{
    emit_kinds(space, emitter);
    emit_ruby_heap(space, emitter);
    emit_malloc(space, view.arenas, emitter);
    emit_findings(space, emitter);
    if (view.protections)
        emit_protections(space, emitter);
    if (view.regions) {
        emit_list_begin(emitter, "regions");
        for (guint i = 0; i < space->regions->len; i++)
            region_emit(&g_array_index(space->regions, struct region, i), NULL, emitter);
        emit_list_end(emitter);
    }
    emit_modules(space, emitter);
}
