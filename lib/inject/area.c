#include "inject/area.h"

#include <inttypes.h>
#include <string.h>

#include "abi/geometry.h"
#include "agent/blob.h"
#include "base/fault.h"
#include "layout_hash.h"
#include "process/memory.h"

#define MOST_AREAS 256
#define SMALLEST_AREA 0x10000 /* of any version */
/* A version further ahead than this is damage. */
#define PLAUSIBLE_VERSIONS 100

_Static_assert(sizeof(struct agent_control) <= AREA_LEDGER, "the control page is one page");
_Static_assert(AREA_LEDGER + offsetof(struct ledger, tables) == AREA_TABLES_ADDRESS, "see abi/agent.h");
_Static_assert(offsetof(struct agent_control, recording_id) == 16, "LEDGER_VERSION fixes this");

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
    uint64_t hash = hash_bytes(1, &area->ledger, offsetof(struct ledger, checksum));
    return hash_bytes(hash, area->patches, area->ledger.patch_count * sizeof(struct patch));
}

struct agent_geometry area_geometry(const struct area *area)
{
    return tables_plan(area->ledger.max_memory, area->ledger.tables).geometry;
}

struct error *area_damage_error(const struct process *process)
{
    return error_create("process %d has overwritten memprof's undo log. `memprof detach` stops the "
                        "recording, but only a restart of that process removes the idle hooks",
                        process->pid);
}

static struct error *read_ledger(const struct process *process, struct area *area)
{
    uint64_t ledger = area->address + AREA_LEDGER;
    TRY(process_read(process, ledger, &area->ledger, sizeof(area->ledger)));
    uint32_t version = area->ledger.version;
    if (version > LEDGER_VERSION && version <= LEDGER_VERSION + PLAUSIBLE_VERSIONS)
        return error_create("process %d was attached by a newer memprof; use that one",
                            process->pid);

    bool sound = version == LEDGER_VERSION && area->ledger.patch_count <= LEDGER_CAPACITY;
    if (sound)
        TRY(process_read(process, ledger + sizeof(area->ledger), area->patches,
                         area->ledger.patch_count * sizeof(struct patch)));
    for (uint32_t i = 0; sound && i < area->ledger.patch_count; i++)
        sound = area->patches[i].size <= PATCH_MAX_SIZE;
    area->damaged = !sound || area->ledger.checksum != area_checksum(area);
    return NULL;
}

struct error *area_read(const struct process *process, uint64_t address, struct area *area)
{
    area->address = address;
    TRY(read_ledger(process, area));
    /* Another memprof may have been writing it. */
    if (area->damaged)
        TRY(read_ledger(process, area));
    if (area->damaged)
        area->ledger = (struct ledger){0};
    return process_read(process, address + AREA_CONTROL, &area->control, sizeof(area->control));
}

static bool has_agent(const struct process *process, uint64_t address)
{
    uint8_t code[256];
    return process_peek(process, address + AREA_CODE, code, sizeof(code)) &&
           memcmp(code, agent_blob, sizeof(code)) == 0;
}

static bool has_ledger(const struct process *process, uint64_t address)
{
    char magic[sizeof(LEDGER_MAGIC)];
    return process_peek(process, address + AREA_LEDGER, magic, sizeof(magic)) &&
           memcmp(magic, LEDGER_MAGIC, sizeof(magic)) == 0;
}

/* Once the control page is writable, the executable mapping starts at the ledger. */
static uint64_t area_in_mapping(const struct process *process, const struct mapping *mapping)
{
    if (!mapping->executable || mapping->writable || mapping->inode ||
        mapping->end - mapping->start < SMALLEST_AREA - AREA_LEDGER)
        return 0;
    if (has_ledger(process, mapping->start - AREA_LEDGER) ||
        has_agent(process, mapping->start - AREA_LEDGER))
        return mapping->start - AREA_LEDGER;
    return has_ledger(process, mapping->start) ? mapping->start : 0;
}

struct error *areas_find(struct process *process, const GArray *maps, GArray **result)
{
    g_autoptr(GArray) areas = g_array_new(FALSE, TRUE, sizeof(struct area));
    g_array_set_size(process->patches, 0);
    for (guint i = 0; i < maps->len && areas->len < MOST_AREAS; i++) {
        uint64_t address = area_in_mapping(process, &g_array_index(maps, struct mapping, i));
        if (!address)
            continue;
        g_array_set_size(areas, areas->len + 1);
        struct area *area = &g_array_index(areas, struct area, areas->len - 1);
        TRY(area_read(process, address, area));
        g_array_append_vals(process->patches, area->patches, area->ledger.patch_count);
    }
    *result = g_steal_pointer(&areas);
    return NULL;
}

const struct area *areas_recording(const GArray *areas)
{
    for (guint i = 0; i < areas->len; i++) {
        if (g_array_index(areas, struct area, i).control.recording_id)
            return &g_array_index(areas, struct area, i);
    }
    return NULL;
}

struct error *area_write_ledger(const struct process *process, const struct area *area)
{
    uint64_t ledger = area->address + AREA_LEDGER;
    if (area->ledger.patch_count)
        TRY(process_write(process, ledger + sizeof(area->ledger), area->patches,
                          area->ledger.patch_count * sizeof(struct patch)));
    struct ledger sealed = area->ledger;
    sealed.checksum = area_checksum(area);
    return process_write(process, ledger, &sealed, sizeof(sealed));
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
    if (area->damaged) {
        TRY(area_forget_recording(process, area));
        return area_damage_error(process);
    }
    if (!area->ledger.patch_count)
        return NULL;
    uint64_t overwritten = 0;
    for (uint32_t i = area->ledger.patch_count; i-- > 0;) {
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
    area->ledger.patch_count = 0;
    return area_write_ledger(process, area);
}
