/*
 * The state folder. For each recording it has a small file, ID.recording, which says where the
 * profile is saved, and the keeper's files. Nothing in it is needed to clean up a target, and no
 * path is ever taken from a target.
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
    bool thins_stacks; /* see STACK_THINNING */
    bool children;
    bool ignore_seccomp;
};

struct recording {
    uint64_t id;
    uint64_t master; /* the id of the recording whose --children made this one, or 0 */
    uint64_t created_at;
    bool this_boot;
    pid_t pid;
    uint64_t started;
    pid_t keeper;
    uint64_t keeper_started;
    int watch_fd; /* if the keeper is `memprof watch`: its descriptor of the tables, or -1 */
    char *output;
    char *failure;        /* why this child could not be recorded, or NULL */
    uint64_t check_in_id; /* as in the child's struct check_in */
    uint64_t check_in_number;
    struct recording_options options;
};

/* With `output` NULL, the profile goes in the state folder. */
struct recording *recording_create(const struct process *process, uint64_t id, const char *output);
void recording_set_output(struct recording *recording, const char *output);
void recording_destroy(struct recording *recording);
DEFINE_SCOPED(recording)

char *store_folder(void);
MUST_CHECK struct error *store_create_folder(void);
/* Fails as that would, and creates nothing. */
MUST_CHECK struct error *store_check_folder(void);
char *store_default_output(const struct recording *recording);
MUST_CHECK struct error *store_save(const struct recording *recording);
/* Removes the recording's file and its keeper's log, but not its profile. */
void store_remove(uint64_t id);
void store_remove_with_profile(const struct recording *recording);
char *store_log_path(uint64_t id);

/* What a keeper notes for reports between its checkpoints. The final profile replaces them. */
#define STORE_RSS ".rss"
#define STORE_PEAK ".peak"
#define STORE_OOM ".oom"
/* What `memprof watch` keeps for an incident. These go only with the recording. */
#define STORE_LEAKS ".leaks"
#define STORE_SPIKE ".spike"
char *store_path(uint64_t id, const char *suffix);
/* NULL if there is no such file, or it is too large or not this user's. The caller frees it. */
char *store_read(uint64_t id, const char *suffix, uint64_t max_size, size_t *size);
void store_remove_notes(uint64_t id);
void store_remove_incident_notes(uint64_t id);

/* NULL if there is none, or it is not this user's. */
struct recording *store_load(uint64_t id);
/* The same for an id read from a process, which must not be able to claim another's recording. */
struct recording *store_load_for(const struct process *process, uint64_t id);
uint64_t store_new_id(void);
/* A recording of `memprof watch` is known by its id, so the target alone can tell whose it is. */
uint64_t store_new_watch_id(void);
bool id_is_of_watch(uint64_t id);
/* Gives struct recording *, oldest first. */
GPtrArray *store_list(void);
typedef bool recording_test_fn(const struct recording *recording, const struct recording *like);
/* The newest that matches, or NULL. */
struct recording *store_find(recording_test_fn *matches, const struct recording *like);
/* The newest for that pid or, with 0, the newest that is not a child's or a watch's; or NULL. */
struct recording *store_latest(pid_t pid);
GPtrArray *store_children(const struct recording *master);

bool recording_target_exists(const struct recording *recording);
bool recording_keeper_exists(const struct recording *recording);
