/* Scripts depend on these keys: add to them, but change none. */
#include "views/maps/views.h"
#include "views/report/formats/structured_parts.h"

static void emit_code(const struct address_facts *facts, struct emitter *emitter)
{
    uint64_t offset = facts->address - facts->module->bias;
    emit_string(emitter, "module", facts->module->path);
    emit_string(emitter, "offset", figure_address(offset).text);
    emit_string(emitter, "section", facts->section);
    if (!facts->places) {
        emit_string(emitter, "plt_stub", facts->plt_symbol ? facts->plt_symbol : "");
        return;
    }
    const struct source_place *place = &g_array_index(facts->places, struct source_place, 0);
    const struct source_frame *frames = &g_array_index(place->frames, struct source_frame, 0);
    emit_string(emitter, facts->region->protection[2] == 'x' ? "function" : "variable",
                frames[0].function);
    emit_place(emitter, frames[0].file, frames[0].line);
    if (place->symbol_start)
        emit_uint(emitter, "symbol_offset", offset - place->symbol_start);
    if (place->frames->len == 1)
        return;
    emit_list_begin(emitter, "inlined_into");
    for (guint i = 1; i < place->frames->len; i++) {
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "function", frames[i].function);
        emit_place(emitter, frames[i].file, frames[i].line);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_thread(const struct address_facts *facts, struct emitter *emitter)
{
    emit_map_begin(emitter, "thread");
    emit_uint(emitter, "id", facts->region->use.owner);
    if (facts->stack) {
        emit_time(emitter, "pause_ms", facts->stack->pause);
        emit_bool(emitter, "complete", facts->stack->complete);
    } else {
        emit_string(emitter, "failure", facts->stack_failure);
    }
    SCOPED(table) frames = table_of_frames(facts);
    table_emit(frames, "frames", emitter);
    emit_map_end(emitter);
}

static void emit_origin_stack(const struct address_facts *facts, struct emitter *emitter)
{
    if (!origin_stack(facts))
        return;
    SCOPED(catalog) catalog = catalog_create(facts->origin);
    emit_frames(emitter, catalog_stack(catalog, 0, origin_stack(facts)));
}

static void emit_object(const struct address_facts *facts, struct emitter *emitter)
{
    const struct process_profile *origin = origin_process(facts);
    emit_map_begin(emitter, "object");
    emit_string(emitter, "address", figure_address(facts->slot).text);
    emit_uint(emitter, "slot_bytes", facts->slot_size);
    emit_bool(emitter, "live", facts->slot_is_live);
    emit_string(emitter, "class", facts->class_name);
    if (origin && origin->rows->len) {
        const struct profile_row *row = &g_array_index(origin->rows, struct profile_row, 0);
        emit_string(emitter, "file",
                    row->file ? process_profile_name(origin, row->file) : NO_RUBY_FRAME);
        emit_int(emitter, "line", row->line);
    }
    emit_origin_stack(facts, emitter);
    emit_map_end(emitter);
}

void address_emit(const struct address_facts *facts, struct emitter *emitter)
{
    const struct region_use *use = &facts->region->use;
    emit_string(emitter, "address", figure_address(facts->address).text);
    emit_string(emitter, "kind", region_kind_name(use->kind));
    SCOPED(table) region = table_of_regions(facts->region, 1);
    table_emit_only_row(region, "region", emitter);
    if (facts->module)
        emit_code(facts, emitter);
    if (use->kind == KIND_STACK && use->owner)
        emit_thread(facts, emitter);
    if (facts->slot)
        emit_object(facts, emitter);
    if (use->kind == KIND_MALLOC && use->owner)
        emit_string(emitter, "arena", use->name);
    if (!facts->block)
        return;
    emit_map_begin(emitter, "block");
    emit_string(emitter, "address", figure_address(facts->block).text);
    emit_uint(emitter, "size_bytes", facts->block_size);
    emit_origin_stack(facts, emitter);
    emit_map_end(emitter);
}
