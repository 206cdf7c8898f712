/* Edits the tables of --native. Whatever is made of them must be sound, also with its frames named.
 */
#include "../support.h"
#include "abi/geometry.h"
#include "symbols/resolve.h"
#include "tables/decode.h"

#define ID 7
#define EPOCH 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct agent_shared header = {.session = {.id = ID, .sample = 1},
                                  .window = {.epoch = EPOCH},
                                  .used = {[TABLE_NODES] = 3, [TABLE_FRAMES] = 3}};
    struct agent_frame frames[] = {
        {0}, {.line = 3}, {.flags = FRAME_NATIVE, .file = 1, .line = 9}, {.flags = FRAME_C_METHOD}};
    struct agent_node nodes[] = {
        {0}, {.frame = 1}, {.parent = 1, .frame = 2}, {.parent = 2, .frame = 3}};
    struct native_header native = {
        .modules_used = 1, .tallies_used = 2, .interval = 8, .interpreter = 1};
    struct native_module module = {.end = 100, .unloaded_at = 5, .build_id_size = 4};
    struct native_tally tallies[] = {{0},
                                     {.stack = 3, .epoch = EPOCH, .allocated = 9, .released = 2},
                                     {.stack = STACK_LOST, .epoch = EPOCH, .allocated = 1}};

    struct tables_plan plan = tables_plan(NATIVE_MAX_MEMORY_FLOOR, 0);
    const struct agent_geometry *geometry = &plan.geometry;
    struct part parts[] = {{0, &header, offsetof(struct agent_shared, lanes)},
                           PART(geometry->tables[TABLE_NODES].records, nodes),
                           PART(geometry->tables[TABLE_FRAMES].records, frames),
                           PART(geometry->native.header, native),
                           PART(geometry->native.tallies.start, tallies),
                           /* With no path, there is no file to look for. */
                           {geometry->native.modules.start + sizeof(module), &module,
                            offsetof(struct native_module, path)}};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), plan.shared_size);

    struct table_source source = {process->memory_fd, 0, NATIVE_MAX_MEMORY_FLOOR, ID};
    SCOPED(process_profile) profile = NULL;
    SCOPED(process_profile) origin = NULL;
    error_destroy(tables_to_profile(&source, NULL, &profile));
    error_destroy(tables_to_origin(&source, 1, 1, &origin));
    require(size > 0 ||
            (profile && profile->native.rows->len == 2 && origin &&
             g_array_index(profile->native.rows, struct native_row, 0).retained_bytes == 7));
    if (profile) {
        g_unsetenv("DEBUGINFOD_URLS");
        profile_resolve(profile, &(struct resolve_options){0});
        require(succeeded(process_profile_check(profile)));
    }
    return 0;
}
