#include "base/escape.h"
#include "render/grid.h"
#include "views/maps/views.h"

#define SIZE_HEADINGS "RESERVED", "RESIDENT", "PROPORTIONAL", "PRIVATE", "SWAPPED"

static void add_sizes(struct grid *grid, enum style style, struct memory_sizes sizes)
{
    const uint64_t all[] = {sizes.reserved, sizes.resident, sizes.proportional, sizes.private,
                            sizes.swapped};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        grid_add_styled(grid, style, figure_bytes(all[i]).text);
}

static void write_summary(const struct address_space *space, FILE *out)
{
    SCOPED(grid) grid = grid_create_headed((const char *[]){SIZE_HEADINGS, "SHARE", "KIND", NULL});
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct memory_sizes sizes = space->by_kind[kind];
        if (!sizes.reserved)
            continue;
        add_sizes(grid, STYLE_PLAIN, sizes);
        grid_add(grid, figure_share(sizes.resident, space->total.resident).text);
        grid_add_styled(grid, STYLE_NAME, kind_title(kind));
    }
    add_sizes(grid, STYLE_HEADING, space->total);
    grid_add(grid, "");
    grid_add_styled(grid, STYLE_HEADING, "total");
    grid_write(grid, out);
}

static void write_allocators(const struct address_space *space, const struct terminal *terminal)
{
    const struct ruby_heap_usage *heap = &space->heap;
    if (heap->known)
        terminal_line(terminal, "Ruby heap  ", STYLE_PLAIN,
                      "%s live slots in %s, and %s free in %s", figure_count(heap->live_slots).text,
                      figure_bytes(heap->live_bytes).text, figure_count(heap->free_slots).text,
                      figure_bytes(heap->free_bytes).text);
    if (space->malloc.allocator)
        terminal_line(terminal, "malloc     ", STYLE_PLAIN, "%s in use of %s that %s holds",
                      figure_size(space->malloc_total.in_use, space->malloc.approximate).text,
                      figure_bytes(space->malloc_total.held).text, space->malloc.allocator);
    if (space->transient_heap)
        terminal_line(terminal, "Other      ", STYLE_PLAIN,
                      "%s is Ruby's transient heap, which holds the contents of young objects",
                      figure_bytes(space->transient_heap).text);
    g_autoptr(GPtrArray) findings = space_findings(space);
    for (guint i = 0; i < findings->len; i++) {
        fputc('\n', terminal->out);
        terminal_line(terminal, NULL, STYLE_WARNING, "%s", (const char *)findings->pdata[i]);
    }
}

static void write_protections(const struct address_space *space, FILE *out)
{
    g_autoptr(GArray) totals = totals_by_protection(space);
    SCOPED(grid) grid = grid_create_headed((const char *[]){SIZE_HEADINGS, "PROTECTION", NULL});
    for (guint i = 0; i < totals->len; i++) {
        const struct protection_total *total = &g_array_index(totals, struct protection_total, i);
        add_sizes(grid, STYLE_PLAIN, total->sizes);
        grid_add_name(grid, STYLE_NAME, total->protection);
    }
    grid_write(grid, out);
}

static void write_arenas(const struct address_space *space, FILE *out)
{
    SCOPED(grid)
    grid = grid_create_headed((const char *[]){"HELD", "IN USE", "RESIDENT", "ARENA", NULL});
    for (guint i = 0; i < space->malloc.arenas->len; i++) {
        const struct malloc_arena *arena =
            &g_array_index(space->malloc.arenas, struct malloc_arena, i);
        grid_add(grid, figure_bytes(arena->held).text);
        grid_add(grid, figure_size(arena->in_use, space->malloc.approximate).text);
        grid_add(grid, figure_bytes(arena->resident).text);
        grid_add_styled(grid, STYLE_NAME, arena->name);
    }
    grid_write(grid, out);
}

static void write_regions(const struct address_space *space, FILE *out)
{
    SCOPED(grid)
    grid = grid_create_headed((const char *[]){"START", "PROT", "RESERVED", "RESIDENT", "PRIVATE",
                                               "SWAPPED", "REGION", NULL});
    for (guint i = 0; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        g_autofree char *label = g_strconcat(region_kind_name(region->use.kind),
                                             *region->use.name ? " " : "", region->use.name, NULL);
        grid_add(grid, figure_address(region->start).text);
        grid_add_name(grid, STYLE_PLAIN, region->protection);
        grid_add(grid, figure_bytes(region->sizes.reserved).text);
        grid_add(grid, figure_bytes(region->sizes.resident).text);
        grid_add(grid, figure_bytes(region->sizes.private).text);
        grid_add(grid, figure_bytes(region->sizes.swapped).text);
        grid_add_name(grid, STYLE_PLAIN, label);
    }
    grid_write(grid, out);
}

static void write_modules(struct address_space *space, FILE *out)
{
    SCOPED(grid)
    grid = grid_create_headed((const char *[]){"BASE", "SYMBOLS", "BUILD ID", "MODULE", NULL});
    grid_align_left(grid, 1);
    grid_align_left(grid, 2);
    for (guint i = 0; i < space->images->len; i++) {
        struct loaded_image *image = &g_array_index(space->images, struct loaded_image, i);
        if (!image->is_file)
            continue;
        const char *build_id = image->image ? elf_image_build_id(image->image) : NULL;
        g_autofree char *path = g_strconcat(image->path, image->deleted ? " (deleted)" : "", NULL);
        grid_add(grid, figure_address(image->start).text);
        grid_add(grid, image_symbols_kind(space->process, image));
        grid_add(grid, build_id ? build_id : "none");
        grid_add_name(grid, STYLE_PLAIN, path);
    }
    grid_write(grid, out);
}

void space_write_text(struct address_space *space, struct space_view view, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    g_autofree char *command = process_command(space->process->pid);
    g_autofree char *shown = text_for_terminal(command);
    terminal_line(&terminal, "Process    ", STYLE_PLAIN, "%d %s (Ruby %s), with %s resident",
                  space->process->pid, shown, space->vm->version,
                  figure_bytes(space->total.resident).text);
    fputc('\n', out);
    write_summary(space, out);
    fputc('\n', out);
    write_allocators(space, &terminal);
    if (view.protections && fputc('\n', out))
        write_protections(space, out);
    if (view.arenas && space->malloc.allocator && fputc('\n', out))
        write_arenas(space, out);
    if (view.regions && fputc('\n', out))
        write_regions(space, out);
    if (view.modules && fputc('\n', out))
        write_modules(space, out);
}
