#include "inject/area.h"

#include <inttypes.h>
#include <string.h>

#include "abi/geometry.h"
#include "agent/blob.h"
#include "base/fault.h"
#include "layout_hash.h"
#include "process/memory.h"

#define MAX_AREAS 256
#define RECOGNISED_AGENT_BYTES 256
#define MIN_AREA_SIZE 0x10000 /* of any version */
/* A version further ahead than this is damage. */
#define PLAUSIBLE_VERSIONS 100
/* Stands in for the checksum while the undo log is changed. No stray write is likely to be this. */
#define CHECKSUM_PENDING UINT64_C(0x9d3c7e1f5a84b26b)

_Static_assert(sizeof(struct agent_control) <= AREA_UNDO_LOG, "the control page is one page");
_Static_assert(AREA_UNDO_LOG + offsetof(struct undo_log, tables) == AREA_TABLES_ADDRESS,
               "see abi/agent.h");
_Static_assert(offsetof(struct agent_control, recording_id) == 16, "UNDO_LOG_VERSION fixes this");

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

uint32_t layout_hash(void)
{
    return LAYOUT_HASH ^ fault_is_set("other-layout");
}

uint64_t area_checksum(const struct area *area)
{
    uint64_t hash = hash_bytes(1, &area->undo_log, offsetof(struct undo_log, checksum));
    return hash_bytes(hash, area->patches, area->undo_log.patch_count * sizeof(struct patch));
}

struct agent_geometry area_geometry(const struct area *area)
{
    return tables_plan(area->undo_log.max_memory, area->undo_log.tables).geometry;
}

struct error *area_damage_error(const struct process *process)
{
    return error_create("process %d has overwritten memprof's undo log. `memprof detach` stops the "
                        "recording, but only a restart of that process removes the idle hooks",
                        process->pid);
}

static struct error *read_undo_log(const struct process *process, struct area *area)
{
    uint64_t undo_log = area->address + AREA_UNDO_LOG;
    TRY(process_read(process, undo_log, &area->undo_log, sizeof(area->undo_log)));
    uint32_t version = area->undo_log.version;
    if (version > UNDO_LOG_VERSION && version <= UNDO_LOG_VERSION + PLAUSIBLE_VERSIONS)
        return error_create("process %d was attached by a newer memprof; use that one",
                            process->pid);

    bool sound = version == UNDO_LOG_VERSION && area->undo_log.patch_count <= UNDO_LOG_CAPACITY;
    if (sound)
        TRY(process_read(process, undo_log + sizeof(area->undo_log), area->patches,
                         area->undo_log.patch_count * sizeof(struct patch)));
    for (uint32_t i = 0; sound && i < area->undo_log.patch_count; i++)
        sound = area->patches[i].size <= PATCH_MAX_SIZE;
    area->damaged = !sound || (area->undo_log.checksum != area_checksum(area) &&
                               area->undo_log.checksum != CHECKSUM_PENDING);
    return NULL;
}

struct error *area_read(const struct process *process, uint64_t address, struct area *area)
{
    area->address = address;
    TRY(read_undo_log(process, area));
    /* Another memprof may have been writing it. */
    if (area->damaged)
        TRY(read_undo_log(process, area));
    if (area->damaged)
        area->undo_log = (struct undo_log){0};
    return process_read(process, address + AREA_CONTROL, &area->control, sizeof(area->control));
}

static bool has_agent(const struct process *process, uint64_t address)
{
    return process_has_bytes(process, address + AREA_CODE, agent_blob, RECOGNISED_AGENT_BYTES);
}

static bool has_undo_log(const struct process *process, uint64_t address)
{
    return process_has_bytes(process, address + AREA_UNDO_LOG, UNDO_LOG_MAGIC,
                             sizeof(UNDO_LOG_MAGIC));
}

/* Once the control page is writable, the executable mapping starts at the undo log. */
static uint64_t area_in_mapping(const struct process *process, const struct mapping *mapping)
{
    if (!mapping->executable || mapping->writable || mapping->inode ||
        mapping->end - mapping->start < MIN_AREA_SIZE - AREA_UNDO_LOG)
        return 0;
    if (has_undo_log(process, mapping->start - AREA_UNDO_LOG) ||
        has_agent(process, mapping->start - AREA_UNDO_LOG))
        return mapping->start - AREA_UNDO_LOG;
    return has_undo_log(process, mapping->start) ? mapping->start : 0;
}

struct error *areas_find(struct process *process, const GArray *maps, GArray **result)
{
    g_autoptr(GArray) areas = g_array_new(FALSE, TRUE, sizeof(struct area));
    g_array_set_size(process->patches, 0);
    for (guint i = 0; i < maps->len && areas->len < MAX_AREAS; i++) {
        uint64_t address = area_in_mapping(process, &g_array_index(maps, struct mapping, i));
        if (!address)
            continue;
        g_array_set_size(areas, areas->len + 1);
        struct area *area = &g_array_index(areas, struct area, areas->len - 1);
        TRY(area_read(process, address, area));
        g_array_append_vals(process->patches, area->patches, area->undo_log.patch_count);
    }
    *result = g_steal_pointer(&areas);
    return NULL;
}

struct error *areas_read(struct process *process, GArray **areas)
{
    g_autoptr(GArray) maps = NULL;
    TRY(maps_read(process, &maps));
    return areas_find(process, maps, areas);
}

const struct area *areas_recording(const GArray *areas)
{
    for (guint i = 0; i < areas->len; i++) {
        if (g_array_index(areas, struct area, i).control.recording_id)
            return &g_array_index(areas, struct area, i);
    }
    return NULL;
}

struct error *area_write_undo_log(const struct process *process, const struct area *area)
{
    uint64_t undo_log = area->address + AREA_UNDO_LOG;
    if (area->undo_log.patch_count)
        TRY(process_write(process, undo_log + sizeof(area->undo_log), area->patches,
                          area->undo_log.patch_count * sizeof(struct patch)));
    /*
     * Only a word at a time can be written safely. Each change is to one word, but for the first,
     * which does not count until the magic is there.
     */
    size_t checked = offsetof(struct undo_log, checksum);
    uint64_t checksum = CHECKSUM_PENDING;
    TRY(process_write(process, undo_log + checked, &checksum, sizeof(checksum)));
    TRY(process_write(process, undo_log, &area->undo_log, checked));
    checksum = area_checksum(area);
    return process_write(process, undo_log + checked, &checksum, sizeof(checksum));
}

struct error *area_close_gate(const struct process *process, uint64_t address)
{
    uint8_t closed = 0;
    return process_write(process, address + AREA_CONTROL + offsetof(struct agent_control, gate),
                         &closed, sizeof(closed));
}

struct error *area_forget_recording(const struct process *process, struct area *area)
{
    if (!area->control.recording_id)
        return NULL;
    area->control.recording_id = 0;
    return process_write(
        process, area->address + AREA_CONTROL + offsetof(struct agent_control, recording_id),
        &area->control.recording_id, sizeof(area->control.recording_id));
}

struct error *area_restore_patches(const struct process *process, struct area *area)
{
    return area_restore_patches_from(process, area, 0);
}

struct error *area_restore_patches_from(const struct process *process, struct area *area,
                                        uint32_t first)
{
    if (area->damaged) {
        TRY(area_forget_recording(process, area));
        return area_damage_error(process);
    }
    if (area->undo_log.patch_count <= first)
        return NULL;
    uint64_t overwritten = 0;
    for (uint32_t i = area->undo_log.patch_count; i-- > first;) {
        const struct patch *patch = &area->patches[i];
        uint8_t present[PATCH_MAX_SIZE];
        /* Its module may have been unloaded, and a GOT slot may have been bound since. */
        if (!process_peek(process, patch->address, present, patch->size))
            continue;
        if (memcmp(present, patch->replacement, patch->size) == 0)
            TRY(process_write(process, patch->address, patch->original, patch->size));
        else if (!patch_is_got_slot(patch) && memcmp(present, patch->original, patch->size) != 0)
            overwritten = patch->address;
    }
    if (overwritten)
        return error_create("another tool has changed memprof's hook at 0x%" PRIx64 " in process "
                            "%d; remove that breakpoint or probe, then run `memprof detach %d`",
                            overwritten, process->pid, process->pid);
    area->undo_log.patch_count = first;
    return area_write_undo_log(process, area);
}
