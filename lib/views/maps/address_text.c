#include <inttypes.h>

#include "symbols/resolve.h"
#include "views/maps/views.h"
#include "views/report/formats/text_parts.h"

static void write_code(const struct address_facts *facts, const struct facts *header)
{
    uint64_t offset = facts->address - facts->module->bias;
    facts_add(header, "Module", "%s + 0x%" PRIx64, facts->module->path, offset);
    if (facts->section)
        facts_add(header, "Section", "%s", facts->section);
    if (!facts->places) {
        facts_add(header, "PLT stub", "for %s",
                  facts->plt_symbol ? facts->plt_symbol : "the loader");
        return;
    }
    const struct source_place *place = &g_array_index(facts->places, struct source_place, 0);
    bool is_code = facts->region->protection[2] == 'x';
    for (guint i = 0; i < place->frames->len; i++) {
        const struct source_frame *frame = &g_array_index(place->frames, struct source_frame, i);
        g_autofree char *unnamed = unnamed_function(facts->module->path, offset);
        g_autoptr(GString) text = g_string_new(frame->function ? frame->function : unnamed);
        if (i + 1 == place->frames->len && place->symbol_start && offset > place->symbol_start &&
            !frame->file)
            g_string_append_printf(text, " + 0x%" PRIx64, offset - place->symbol_start);
        if (frame->file)
            g_string_append_printf(text, " at %s:%" PRIu32, frame->file, frame->line);
        if (frame->function || is_code)
            facts_add(header,
                      i         ? "Inlined in"
                      : is_code ? "Function"
                                : "Variable",
                      "%s", text->str);
    }
}

static void write_thread(const struct address_space *space, const struct address_facts *facts,
                         const struct facts *header)
{
    uint32_t thread = facts->region->use.owner;
    g_autofree char *path = g_strdup_printf("task/%" PRIu32 "/comm", thread);
    g_autofree char *name = process_file(space->process->pid, path);
    const struct thread_stack *stack = facts->stack;
    facts_add(header, "Thread", "%" PRIu32 " (%s)%s%s", thread, name ? g_strchomp(name) : "gone",
              stack && stack->pause ? ", stopped for " : "",
              stack && stack->pause ? figure_duration(stack->pause).text : "");
    if (!stack) {
        facts_add(header, "Calls", "cannot be read: %s", facts->stack_failure);
        return;
    }
    facts_add(header, "Calls", "innermost first%s",
              stack->complete ? "" : "; the outer ones were not found");
    static const struct table_column columns[] = {{"_indent", .fallback = "  "},
                                                  {"method", .fallback = ""},
                                                  {"_place", .style = STYLE_DIM},
                                                  {0}};
    SCOPED(table) frames = table_of_frames(facts);
    table_write_text(frames, columns, header->out);
}

static void write_origin_stack(const struct address_facts *facts, FILE *out)
{
    if (!origin_stack(facts))
        return;
    SCOPED(catalog) catalog = catalog_create(facts->origin);
    text_write_frames(catalog_stack(catalog, 0, origin_stack(facts)), out);
}

static void write_object(const struct address_facts *facts, const struct facts *header)
{
    if (!facts->slot_is_live) {
        facts_add(header, "Object", "none: the slot at 0x%" PRIx64 " is free", facts->slot);
        return;
    }
    facts_add(header, "Object", "%s, in a slot of %" PRIu32 " bytes at 0x%" PRIx64,
              facts->class_name ? facts->class_name : "(class without a name)", facts->slot_size,
              facts->slot);
    const struct process_profile *origin = origin_process(facts);
    const struct profile_row *row =
        origin && origin->rows->len ? &g_array_index(origin->rows, struct profile_row, 0) : NULL;
    if (row && row->file)
        facts_add(header, "Allocated", "at %s:%" PRId32, process_profile_name(origin, row->file),
                  row->line);
    else if (row)
        facts_add(header, "Allocated", "with no Ruby frame");
    else
        facts_add(header, "Allocated", "%s",
                  facts->recording ? "before the recording began, or not sampled"
                                   : "while memprof was not attached");
    write_origin_stack(facts, header->out);
}

static void write_block(const struct address_facts *facts, const struct facts *header)
{
    if (facts->block) {
        facts_add(header, "Block", "of %s bytes at 0x%" PRIx64 ", allocated by",
                  figure_count(facts->block_size).text, facts->block);
        write_origin_stack(facts, header->out);
    } else if (facts->region->use.kind == KIND_MALLOC) {
        facts_add(header, "Block", "%s",
                  facts->recording_native
                      ? "not among those that --native sampled"
                      : "unknown; `memprof attach --native` samples who allocates");
    }
}

void address_write_text(const struct address_space *space, const struct address_facts *facts,
                        FILE *out)
{
    struct facts header = {.out = out, .name_width = MAPS_FACT_WIDTH};
    const struct region *region = facts->region;
    bool is_named = *region->use.name && !facts->module;
    facts_add(&header, "Address", "0x%" PRIx64 " is in %s%s%s", facts->address,
              kind_title(region->use.kind), is_named ? ": " : "", is_named ? region->use.name : "");
    facts_add(&header, "Region", "0x%" PRIx64 " to 0x%" PRIx64 ", %s, with %s of %s resident",
              region->start, region->end, region->protection,
              figure_bytes(region->sizes.resident).text, figure_bytes(region->sizes.reserved).text);
    if (facts->module)
        write_code(facts, &header);
    if (region->use.kind == KIND_STACK && region->use.owner)
        write_thread(space, facts, &header);
    if (facts->slot)
        write_object(facts, &header);
    write_block(facts, &header);
}
