/* The summary of an address space. Scripts depend on its keys: add to them, but change none. */
#include "views/maps/views.h"

// clang-format off
#define SIZE_COLUMNS                                       \
    {"size_bytes", "Reserved", .unit = UNIT_BYTES},        \
    {"rss_bytes", "Resident", .unit = UNIT_BYTES},         \
    {"pss_bytes", "Proportional", .unit = UNIT_BYTES},     \
    {"private_bytes", "Private", .unit = UNIT_BYTES},      \
    {"swap_bytes", "Swapped", .unit = UNIT_BYTES}
// clang-format on

void put_sizes(struct table *table, struct memory_sizes sizes)
{
    table_put_uint(table, "size_bytes", sizes.reserved);
    table_put_uint(table, "rss_bytes", sizes.resident);
    table_put_uint(table, "pss_bytes", sizes.proportional);
    table_put_uint(table, "private_bytes", sizes.private);
    table_put_uint(table, "swap_bytes", sizes.swapped);
}

static const struct table_column kind_columns[] = {
    SIZE_COLUMNS,
    {"_share", "Share", .align_right = true, .fallback = ""},
    {"_title", "Kind", .style = STYLE_NAME},
    {0}};

static struct table *table_of_kinds(const struct address_space *space, bool with_empty)
{
    struct table *table = table_create();
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct memory_sizes sizes = space->by_kind[kind];
        if (!sizes.reserved && !with_empty)
            continue;
        table_add_row(table);
        table_put_text(table, "kind", region_kind_name(kind));
        put_sizes(table, sizes);
        table_put_text(table, "_share", figure_share(sizes.resident, space->total.resident).text);
        table_put_text(table, "_title", kind_title(kind));
    }
    return table;
}

static struct table *with_total(struct table *table, const struct address_space *space)
{
    table_add_total_row(table);
    put_sizes(table, space->total);
    table_put_text(table, "_title", "total");
    return table;
}

static const struct table_column protection_columns[] = {
    SIZE_COLUMNS, {"protection", "Protection", .style = STYLE_NAME}, {0}};

static struct table *table_of_protections(const struct address_space *space)
{
    struct table *table = table_create();
    g_autoptr(GArray) totals = totals_by_protection(space);
    for (guint i = 0; i < totals->len; i++) {
        const struct protection_total *total = &g_array_index(totals, struct protection_total, i);
        table_add_row(table);
        table_put_text(table, "protection", total->protection);
        put_sizes(table, total->sizes);
    }
    return table;
}

static const struct table_column arena_columns[] = {
    {"held_bytes", "Held", .unit = UNIT_BYTES},
    {"in_use_bytes", "In use", .unit = UNIT_BYTES},
    {"rss_bytes", "Resident", .unit = UNIT_BYTES},
    {"returnable_bytes", "Returnable", .unit = UNIT_BYTES},
    {"name", "Arena", .style = STYLE_NAME},
    {0}};

static void put_arena_sizes(struct table *table, const struct malloc_arena *arena, bool approximate)
{
    table_put_estimate(table, "in_use_bytes", &arena->in_use, approximate);
    table_put_uint(table, "held_bytes", arena->held);
    table_put_uint(table, "rss_bytes", arena->resident);
    table_put_uint(table, "returnable_bytes", arena->returnable);
}

static struct table *table_of_arenas(const struct address_space *space)
{
    struct table *table = table_create();
    for (guint i = 0; i < space->malloc.arenas->len; i++) {
        const struct malloc_arena *arena =
            &g_array_index(space->malloc.arenas, struct malloc_arena, i);
        table_add_row(table);
        table_put_text(table, "name", arena->name);
        put_arena_sizes(table, arena, space->malloc.approximate);
    }
    return table;
}

static const struct table_column region_columns[] = {
    {"start", "Start", .align_right = true},          {"protection", "Prot", .align_right = true},
    {"size_bytes", "Reserved", .unit = UNIT_BYTES},   {"rss_bytes", "Resident", .unit = UNIT_BYTES},
    {"private_bytes", "Private", .unit = UNIT_BYTES}, {"swap_bytes", "Swapped", .unit = UNIT_BYTES},
    {"_title", "Region", .unit = UNIT_TEXT},          {0}};

struct table *table_of_regions(const struct region *regions, guint count)
{
    struct table *table = table_create();
    for (guint i = 0; i < count; i++) {
        const struct region *region = &regions[i];
        const char *kind = region_kind_name(region->use.kind), *name = region->use.name;
        g_autofree char *title = g_strconcat(kind, *name ? " " : "", name, NULL);
        table_add_row(table);
        table_put_text(table, "start", figure_address(region->start).text);
        table_put_text(table, "end", figure_address(region->end).text);
        table_put_text(table, "protection", region->protection);
        table_put_text(table, "kind", kind);
        table_put_text(table, "name", name);
        put_sizes(table, region->sizes);
        table_put_text(table, "_title", title);
    }
    return table;
}

static const struct table_column module_columns[] = {{"base", "Base", .align_right = true},
                                                     {"symbols", "Symbols", .unit = UNIT_TEXT},
                                                     {"build_id", "Build id", .fallback = "none"},
                                                     {"_title", "Module", .unit = UNIT_TEXT},
                                                     {0}};

static struct table *table_of_modules(struct address_space *space)
{
    struct table *table = table_create();
    for (guint i = 0; i < space->modules->len; i++) {
        struct opened_module *module = &g_array_index(space->modules, struct opened_module, i);
        if (!module->is_file)
            continue;
        g_autofree char *title =
            g_strconcat(module->path, module->deleted ? " (deleted)" : "", NULL);
        g_autofree char *build_id = NULL;
        const char *symbols = module_symbols_kind(space->process, module, &build_id);
        table_add_row(table);
        table_put_text(table, "path", module->path);
        table_put_text(table, "base", figure_address(module->start).text);
        table_put_text(table, "build_id", build_id);
        table_put_text(table, "symbols", symbols);
        if (module->debug)
            table_put_text(table, "debug_file", module->debug->path);
        if (module->deleted)
            table_put_bool(table, "deleted", true);
        table_put_text(table, "_title", title);
    }
    return table;
}

void write_findings(const GPtrArray *findings, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    for (guint i = 0; i < findings->len; i++) {
        fputc('\n', out);
        terminal_line(&terminal, NULL, STYLE_WARNING, "%s", (const char *)findings->pdata[i]);
    }
}

static void write_allocators(const struct address_space *space, const struct facts *facts)
{
    const struct ruby_heap_usage *heap = &space->heap;
    if (heap->known)
        facts_add(facts, "Ruby heap", "%s live slots in %s, and %s free in %s",
                  figure_count(heap->live_slots).text, figure_bytes(heap->live_bytes).text,
                  figure_count(heap->free_slots).text, figure_bytes(heap->free_bytes).text);
    if (space->malloc.allocator)
        facts_add(facts, "malloc", "%s in use of %s that %s holds",
                  figure_size(space->malloc_total.in_use, space->malloc.approximate).text,
                  figure_bytes(space->malloc_total.held).text, space->malloc.allocator);
    if (space->transient_heap)
        facts_add(facts, "Other",
                  "%s is Ruby's transient heap, which holds the contents of young objects",
                  figure_bytes(space->transient_heap).text);
    g_autoptr(GPtrArray) findings = space_findings(space);
    write_findings(findings, facts->out);
}

void space_write_text(struct address_space *space, struct space_view view, FILE *out)
{
    struct facts facts = {.out = out, .name_width = MAPS_FACT_WIDTH};
    g_autofree char *command = process_command(space->process->pid);
    facts_add(&facts, "Process", "%d %s (Ruby %s), with %s resident", space->process->pid, command,
              space->vm->version, figure_bytes(space->total.resident).text);
    table_write_once(with_total(table_of_kinds(space, false), space), kind_columns, out);
    fputc('\n', out);
    write_allocators(space, &facts);
    if (view.protections)
        table_write_once(table_of_protections(space), protection_columns, out);
    if (view.arenas && space->malloc.allocator)
        table_write_once(table_of_arenas(space), arena_columns, out);
    if (view.regions)
        table_write_once(table_of_regions((void *)space->regions->data, space->regions->len),
                         region_columns, out);
    if (view.modules)
        table_write_once(table_of_modules(space), module_columns, out);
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

static void emit_malloc(const struct address_space *space, struct emitter *emitter)
{
    if (!space->malloc.allocator) {
        emit_null(emitter, "malloc");
        return;
    }
    SCOPED(table) table = table_create();
    table_add_row(table);
    table_put_text(table, "allocator", space->malloc.allocator);
    put_arena_sizes(table, &space->malloc_total, space->malloc.approximate);
    table_put_bool(table, "approximate", space->malloc.approximate);
    table_put_bool(table, "fragmented", malloc_fragmentation(space) != 0);
    table_emit_only_row(table, "malloc", emitter);
}

void space_emit(struct address_space *space, struct space_view view, struct emitter *emitter)
{
    SCOPED(table) total = with_total(table_create(), space);
    g_autoptr(GPtrArray) findings = space_findings(space);
    table_emit_only_row(total, "total", emitter);
    table_emit_once(table_of_kinds(space, true), "summary", emitter);
    emit_ruby_heap(space, emitter);
    emit_malloc(space, emitter);
    if (view.arenas && space->malloc.allocator)
        table_emit_once(table_of_arenas(space), "arenas", emitter);
    emit_strings(emitter, "findings", findings);
    if (view.protections)
        table_emit_once(table_of_protections(space), "protections", emitter);
    if (view.regions)
        table_emit_once(table_of_regions((void *)space->regions->data, space->regions->len),
                        "regions", emitter);
    table_emit_once(table_of_modules(space), "modules", emitter);
}
