#include "profile/profile.h"

#include "base/sentences.h"

/* A name that does not fit wastes the rest of a block, and each process takes at least one. */
#define NAME_STORAGE_BLOCK 8192
#define MISSING_COMMAND "(not recorded)"

/* A target chooses its own names, and could make them all collide under g_str_hash(). */
static guint name_hash(const void *name)
{
    static gsize seed;
    if (g_once_init_enter(&seed))
        g_once_init_leave(&seed, (gsize)g_random_int() << 32 | g_random_int() | 1);

    uint64_t hash = seed;
    for (const unsigned char *byte = name; *byte; byte++) {
        hash = (hash ^ *byte) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return (guint)hash;
}

static void timeline_point_deinit(void *element)
{
    struct timeline_point *point = element;
    g_clear_pointer(&point->sites, g_array_unref);
}

struct process_profile *process_profile_create(void)
{
    struct process_profile *process = g_new0(struct process_profile, 1);
    process->sample = 1;
    process->names = g_ptr_array_new();
    process->name_storage = g_string_chunk_new(NAME_STORAGE_BLOCK);
    process->frames = g_array_new(FALSE, TRUE, sizeof(struct profile_frame));
    process->nodes = g_array_new(FALSE, TRUE, sizeof(struct profile_node));
    process->rows = g_array_new(FALSE, TRUE, sizeof(struct profile_row));
    process->timeline = g_array_new(FALSE, TRUE, sizeof(struct timeline_point));
    g_array_set_clear_func(process->timeline, timeline_point_deinit);
    process->rss = g_array_new(FALSE, TRUE, sizeof(struct rss_point));
    process->traces = traces_create();
    process->native.modules = g_array_new(FALSE, TRUE, sizeof(struct profile_module));
    process->native.rows = g_array_new(FALSE, TRUE, sizeof(struct native_row));
    process->native.notes = sentences_create();

    g_ptr_array_add(process->names, (char *)"");
    g_array_set_size(process->frames, 1);
    g_array_set_size(process->nodes, 1);
    g_array_set_size(process->native.modules, 1);
    return process;
}

void process_profile_destroy(struct process_profile *process)
{
    if (!process)
        return;
    g_free(process->command);
    g_free(process->ruby_version);
    g_free(process->title);
    process_profile_drop_name_index(process);
    g_string_chunk_free(process->name_storage);
    g_ptr_array_unref(process->names);
    g_array_unref(process->frames);
    g_array_unref(process->nodes);
    g_array_unref(process->rows);
    g_array_unref(process->timeline);
    g_array_unref(process->rss);
    traces_destroy(process->traces);
    g_array_unref(process->native.modules);
    g_array_unref(process->native.rows);
    g_ptr_array_unref(process->native.notes);
    g_free(process);
}

uint32_t row_site_weight(const struct process_profile *process, const struct profile_row *row)
{
    if (row->weighting == WEIGHTING_SAMPLED || row->weighting == WEIGHTING_THINNED)
        return process->sample;
    return row->weighting == WEIGHTING_EXACT;
}

uint32_t row_stack_weight(const struct process_profile *process, const struct profile_row *row)
{
    if (!row->stack)
        return 0;
    if (row->weighting == WEIGHTING_THINNED)
        return MIN(process->stacks, UINT32_MAX / THINNED_WEIGHT) * THINNED_WEIGHT;
    return row->weighting == WEIGHTING_SAMPLED ? process->stacks : 1;
}

struct process_profile *process_profile_create_missing(void)
{
    struct process_profile *process = process_profile_create();
    process->command = g_strdup(MISSING_COMMAND);
    process->state = STATE_DETACHED;
    process->retained_known = true;
    return process;
}

/* A real process could have the same command, but it would also have a Ruby version. */
bool process_profile_is_missing(const struct process_profile *process)
{
    return g_strcmp0(process->command, MISSING_COMMAND) == 0 &&
           (!process->ruby_version || !*process->ruby_version);
}

const char *process_profile_title(const struct process_profile *process)
{
    if (process->title)
        return process->title;
    return process->command ? process->command : "";
}

static void index_name(struct process_profile *process, uint32_t index)
{
    char *name = process->names->pdata[index];
    if (!g_hash_table_contains(process->name_indexes, name))
        g_hash_table_insert(process->name_indexes, name, GUINT_TO_POINTER(index));
}

uint32_t process_profile_intern(struct process_profile *process, const char *name)
{
    if (!process->name_indexes) {
        process->name_indexes = g_hash_table_new(name_hash, g_str_equal);
        for (guint i = 0; i < process->names->len; i++)
            index_name(process, i);
    }
    void *index;
    if (g_hash_table_lookup_extended(process->name_indexes, name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    return process_profile_append_name(process, name);
}

uint32_t process_profile_append_name(struct process_profile *process, const char *name)
{
    uint32_t index = process->names->len;
    g_ptr_array_add(process->names, g_string_chunk_insert(process->name_storage, name));
    if (process->name_indexes)
        index_name(process, index);
    return index;
}

void process_profile_drop_name_index(struct process_profile *process)
{
    g_clear_pointer(&process->name_indexes, g_hash_table_unref);
}

void process_profile_rename(struct process_profile *process, uint32_t index, const char *name)
{
    process_profile_drop_name_index(process);
    process->names->pdata[index] = g_string_chunk_insert(process->name_storage, name);
}

const char *process_profile_name(const struct process_profile *process, uint32_t index)
{
    return index < process->names->len ? process->names->pdata[index] : "";
}

static void destroy_process(void *process)
{
    process_profile_destroy(process);
}

struct profile *profile_create(void)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->processes = g_ptr_array_new_with_free_func(destroy_process);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    g_ptr_array_unref(profile->processes);
    g_free(profile);
}

struct traces *traces_of_profile(const struct profile *profile)
{
    struct traces *sum = traces_create();
    for (guint i = 0; i < profile->processes->len; i++)
        traces_add(sum, ((const struct process_profile *)profile->processes->pdata[i])->traces);
    return sum;
}

const char *recording_state_name(enum recording_state state)
{
    switch (state) {
    case STATE_ATTACHED:
        return "attached";
    case STATE_DETACHED:
        return "detached";
    case STATE_EXITED:
        return "exited";
    }
    return "unknown";
}

const char *ended_by_name(enum ended_by ended_by)
{
    switch (ended_by) {
    case ENDED_NOT_RECORDED:
        return NULL;
    case ENDED_BY_EXIT:
        return "exit";
    case ENDED_BY_SIGNAL:
        return "signal";
    case ENDED_BY_OOM_KILL:
        return "oom_kill";
    case ENDED_BY_EXEC:
        return "exec";
    case ENDED_BY_UNKNOWN:
        break;
    }
    return "unknown";
}

const char *layout_source_name(enum layout_source source)
{
    switch (source) {
    case LAYOUT_DWARF:
        return "dwarf";
    case LAYOUT_BUILTIN:
        return "builtin";
    case LAYOUT_API:
    case LAYOUT_PROBED:
        return "api";
    }
    return "unknown";
}
