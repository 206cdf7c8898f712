/*
 * The state folder. It has one small record for each recording, which says where its profile is
 * saved. Nothing in it is needed to clean up a target, and no path is ever taken from a target.
 */
#pragma once

#include "process/process.h"

struct recording_options {
    uint32_t sample;
    uint32_t stacks;
    uint32_t tracers;         /* enum tracer_bits */
    uint32_t native_interval; /* in bytes; 0 lets the agent choose */
    uint64_t max_memory;
    uint64_t deadline; /* nanoseconds after boot, or 0 */
    bool children;
    bool ignore_seccomp;
};

struct record {
    uint64_t id;
    uint64_t master; /* the id of the recording whose --children made this one, or 0 */
    uint64_t created_at;
    bool this_boot;
    pid_t pid;
    uint64_t started;
    pid_t keeper;
    uint64_t keeper_started;
    char *output;
    char *failure;        /* why this child could not be recorded, or NULL */
    uint64_t check_in_id; /* as in the child's struct check_in */
    uint64_t check_in_number;
    struct recording_options options;
};

/* With `output` NULL, the profile goes in the state folder. */
struct record *record_create(const struct process *process, uint64_t id, const char *output);
void record_set_output(struct record *record, const char *output);
void record_destroy(struct record *record);
DEFINE_SCOPED(record)

char *store_folder(void);
MUST_CHECK struct error *store_create_folder(void);
char *store_default_output(const struct record *record);
MUST_CHECK struct error *store_save(const struct record *record);
void store_remove(const struct record *record);
/* NULL if there is none, or it is not this user's. */
struct record *store_load(uint64_t id);
/* The same for an id read from a process, which must not stand for another one's record. */
struct record *store_load_for(const struct process *process, uint64_t id);
uint64_t store_new_id(void);
/* Gives struct record *, oldest first. */
GPtrArray *store_list(void);
typedef bool record_test_fn(const struct record *record, const struct record *like);
/* The newest that matches, or NULL. */
struct record *store_find(record_test_fn *matches, const struct record *like);
/* The newest for that pid or, with 0, the newest that is not a child's. NULL if there is none. */
struct record *store_latest(pid_t pid);
GPtrArray *store_children(const struct record *master);

bool record_target_exists(const struct record *record);
bool record_keeper_exists(const struct record *record);
