/* Edits an area's undo log and control page, with and without mending the checksum, and undoes it.
 */
#include "../support.h"
#include "abi/geometry.h"
#include "inject/area.h"
#include "process/memory.h"

enum {
    CODE = 0x1000,
    AREA = 0x10000,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t code[16] = {0xe9, 1, 2, 3, 4};
    g_autofree struct area *area = g_new0(struct area, 1);
    area->undo_log = (struct undo_log){.magic = UNDO_LOG_MAGIC,
                                       .version = UNDO_LOG_VERSION,
                                       .max_memory = MAX_MEMORY_FLOOR,
                                       .patch_count = 2};
    area->patches[0] = (struct patch){CODE, 5, {0x55}, {0xe9, 1, 2, 3, 4}};
    area->patches[1] = (struct patch){CODE + 8, 8, {9}, {0}};
    area->control.recording_id = 1;
    area->undo_log.checksum = area_checksum(area);
    struct part parts[] = {
        PART(CODE, code),
        PART(AREA + AREA_UNDO_LOG, area->undo_log),
        {AREA + AREA_UNDO_LOG + sizeof(area->undo_log), area->patches, 3 * sizeof(struct patch)},
        {AREA + AREA_CONTROL, &area->control, offsetof(struct agent_control, learned)}};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    if (size % 2 && area->undo_log.patch_count <= UNDO_LOG_CAPACITY)
        area->undo_log.checksum = area_checksum(area);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), AREA + AREA_SIZE);

    g_autoptr(GArray) maps = maps_parse("11000-20000 r-xp 0 00:00 0 \n");
    g_autoptr(GArray) areas = NULL;
    error_destroy(areas_find(process, maps, &areas));
    require(size > 0 || (areas && areas_recording(areas)));
    uint8_t unpatched[sizeof(code)];
    require(process_read_unpatched(process, CODE, unpatched, sizeof(unpatched)));
    require(size > 0 || unpatched[0] == 0x55);
    for (guint i = 0; areas && i < areas->len; i++)
        error_destroy(area_restore_patches(process, &g_array_index(areas, struct area, i)));
    return 0;
}
