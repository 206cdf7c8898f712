#include <inttypes.h>

#include "base/escape.h"
#include "symbols/resolve.h"
#include "views/maps/views.h"
#include "views/report/formats/text_parts.h"

G_GNUC_PRINTF(3, 4) static void fact(FILE *out, const char *title, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_for_terminal(text);
    g_autofree char *lead = g_strdup_printf("%-11s", title);
    struct terminal terminal = terminal_of(out);
    terminal_line(&terminal, lead, STYLE_PLAIN, "%s", shown);
}

static void write_code(const struct address_facts *facts, FILE *out)
{
    uint64_t offset = facts->address - facts->image->bias;
    fact(out, "Module", "%s + 0x%" PRIx64, facts->image->path, offset);
    if (facts->section)
        fact(out, "Section", "%s", facts->section);
    if (!facts->places) {
        fact(out, "PLT stub", "for %s", facts->plt_symbol ? facts->plt_symbol : "the loader");
        return;
    }
    const struct source_place *place = &g_array_index(facts->places, struct source_place, 0);
    bool is_code = facts->region->protection[2] == 'x';
    for (guint i = 0; i < place->frames->len; i++) {
        const struct source_frame *frame = &g_array_index(place->frames, struct source_frame, i);
        g_autofree char *unnamed = unnamed_function(facts->image->path, offset);
        g_autoptr(GString) text = g_string_new(frame->function ? frame->function : unnamed);
        if (i + 1 == place->frames->len && place->symbol_start && offset > place->symbol_start &&
            !frame->file)
            g_string_append_printf(text, " + 0x%" PRIx64, offset - place->symbol_start);
        if (frame->file)
            g_string_append_printf(text, " at %s:%" PRIu32, frame->file, frame->line);
        if (frame->function || is_code)
            fact(out, i ? "Inlined in" : is_code ? "Function" : "Variable", "%s", text->str);
    }
}

static void write_thread(const struct address_space *space, const struct address_facts *facts,
                         FILE *out)
{
    uint32_t thread = facts->region->use.owner;
    g_autofree char *path = g_strdup_printf("task/%" PRIu32 "/comm", thread);
    g_autofree char *name = process_file(space->process->pid, path);
    const struct thread_stack *chain = facts->chain;
    fact(out, "Thread", "%" PRIu32 " (%s)%s%s", thread, name ? g_strchomp(name) : "gone",
         chain && chain->pause ? ", stopped for " : "",
         chain && chain->pause ? figure_duration(chain->pause).text : "");
    if (!chain) {
        fact(out, "Calls", "cannot be read: %s", facts->chain_failure);
        return;
    }
    fact(out, "Calls", "innermost first%s",
         chain->complete ? "" : "; the outer ones were not found");
    SCOPED(grid) grid = grid_create(2);
    grid_align_left(grid, 1);
    for (guint i = 0; i < chain->frames->len; i++) {
        const struct chain_frame *frame = &g_array_index(chain->frames, struct chain_frame, i);
        g_autofree char *place =
            frame->source.file
                ? g_strdup_printf("%s:%" PRIu32, frame->source.file, frame->source.line)
            : frame->image ? g_path_get_basename(frame->image->path)
                           : g_strdup(figure_address(frame->address).text);
        grid_add(grid, "  ");
        grid_add_name(grid, STYLE_PLAIN, frame->source.function);
        grid_add_name(grid, STYLE_DIM, place);
    }
    grid_write(grid, out);
}

static void write_origin_stack(const struct address_facts *facts, FILE *out)
{
    if (!origin_stack(facts))
        return;
    SCOPED(catalog) catalog = catalog_create(facts->origin);
    text_write_frames(catalog_stack(catalog, 0, origin_stack(facts)), out);
}

static void write_object(const struct address_facts *facts, FILE *out)
{
    if (!facts->slot_is_live) {
        fact(out, "Object", "none: the slot at 0x%" PRIx64 " is free", facts->slot);
        return;
    }
    fact(out, "Object", "%s, in a slot of %" PRIu32 " bytes at 0x%" PRIx64,
         facts->class_name ? facts->class_name : "(class without a name)", facts->slot_size,
         facts->slot);
    const struct process_profile *origin = origin_process(facts);
    const struct profile_row *row =
        origin && origin->rows->len ? &g_array_index(origin->rows, struct profile_row, 0) : NULL;
    if (row && row->file)
        fact(out, "Allocated", "at %s:%" PRId32, process_profile_name(origin, row->file),
             row->line);
    else if (row)
        fact(out, "Allocated", "with no Ruby frame");
    else
        fact(out, "Allocated", "%s",
             facts->recording ? "before the recording began, or not sampled"
                              : "while memprof was not attached");
    write_origin_stack(facts, out);
}

static void write_block(const struct address_facts *facts, FILE *out)
{
    if (facts->block) {
        fact(out, "Block", "of %s bytes at 0x%" PRIx64 ", allocated by",
             figure_count(facts->block_size).text, facts->block);
        write_origin_stack(facts, out);
    } else if (facts->region->use.kind == KIND_MALLOC) {
        fact(out, "Block", "%s",
             facts->recording_native ? "not among those that --native sampled"
                                     : "unknown; `memprof attach --native` samples who allocates");
    }
}

void address_write_text(const struct address_space *space, const struct address_facts *facts,
                        FILE *out)
{
    const struct region *region = facts->region;
    bool is_named = *region->use.name && !facts->image;
    fact(out, "Address", "0x%" PRIx64 " is in %s%s%s", facts->address, kind_title(region->use.kind),
         is_named ? ": " : "", is_named ? region->use.name : "");
    fact(out, "Region", "0x%" PRIx64 " to 0x%" PRIx64 ", %s, with %s of %s resident", region->start,
         region->end, region->protection, figure_bytes(region->sizes.resident).text,
         figure_bytes(region->sizes.reserved).text);
    if (facts->image)
        write_code(facts, out);
    if (region->use.kind == KIND_STACK && region->use.owner)
        write_thread(space, facts, out);
    if (facts->slot)
        write_object(facts, out);
    write_block(facts, out);
}
