/*
 * The resident areas in a process; abi/agent.h has their layout. An area lists every patch in its
 * undo log, so any later memprof can clean up with no state of its own. A process has several areas
 * only after different builds or memory limits were used on it.
 */
#pragma once

#include "abi/agent.h"
#include "arch.h"
#include "process/mappings.h"

#define UNDO_LOG_MAGIC "memprof"
/* Covers this struct, struct patch, and the control page up to `recording_id`. */
#define UNDO_LOG_VERSION 1

/* The patches follow it. Only the host writes to either, and always before what they describe. */
struct undo_log {
    char magic[8];
    uint32_t version;
    uint32_t layout; /* layout_hash() of the memprof that made it; 1 or 2 from the first ones */
    uint64_t fingerprint; /* of the code and the configuration; 0 until they are written */
    uint64_t max_memory;
    uint64_t tables;
    uint64_t tables_size;
    uint32_t tables_in_use; /* they may hold more than zero pages */
    uint32_t patch_count;
    uint64_t checksum; /* of all before it and the patches: a stray write must not be acted on */
};

#define UNDO_LOG_CAPACITY                                                                          \
    ((AREA_ROUTINES - AREA_UNDO_LOG - sizeof(struct undo_log)) / sizeof(struct patch))

struct area {
    uint64_t address;
    struct undo_log undo_log;
    struct patch patches[UNDO_LOG_CAPACITY];
    struct agent_control control;
    bool damaged; /* its undo log is not as memprof wrote it, and is blank here */
};

/* No patch to code is as long as a pointer. */
static inline bool patch_is_got_slot(const struct patch *patch)
{
    return patch->size == sizeof(uint64_t);
}

/* Differs between any two builds that lay out the control page or the tables differently. */
uint32_t layout_hash(void);
uint64_t area_checksum(const struct area *area);
/* The addresses of its tables. The undo log's `max_memory` must be within the limits. */
struct agent_geometry area_geometry(const struct area *area);
MUST_CHECK struct error *area_damage_error(const struct process *process);

/* Gives struct area, and sets the process's `patches` from them. */
MUST_CHECK struct error *areas_find(struct process *process, const GArray *maps, GArray **areas);
/* The same, for a caller that has no other use for the maps. */
MUST_CHECK struct error *areas_read(struct process *process, GArray **areas);
MUST_CHECK struct error *area_read(const struct process *process, uint64_t address,
                                   struct area *area);
/* The one whose recording has not been released, or NULL. */
const struct area *areas_recording(const GArray *areas);

MUST_CHECK struct error *area_write_undo_log(const struct process *process,
                                             const struct area *area);
/* Needs no hold: hooks that have passed the gate finish, and later ones pass through. */
MUST_CHECK struct error *area_close_gate(const struct process *process, uint64_t address);
MUST_CHECK struct error *area_forget_recording(const struct process *process, struct area *area);
/* Undoes the logged patches, last first. All threads must be held. Fails if it is damaged. */
MUST_CHECK struct error *area_restore_patches(const struct process *process, struct area *area);
/* The same, but keeps the patches before `first`. */
MUST_CHECK struct error *area_restore_patches_from(const struct process *process, struct area *area,
                                                   uint32_t first);
