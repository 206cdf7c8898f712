#include "leaks/frames.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/entries.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "process/modules.h"
#include "tables/decode.h"

#define MAX_SOURCE_SIZE (4U << 20)
#define MAX_LINE_LENGTH 200
/* Start times and modification times are both rounded. */
#define CLOCK_SLACK SECONDS(1)

struct error *named_stacks_create(const struct table_source *source, GArray *nodes,
                                  struct named_stacks **result)
{
    struct process_profile *stacks;
    TRY(tables_name_stacks(source, (uint32_t *)(void *)nodes->data, nodes->len, &stacks));
    struct named_stacks *named = *result = g_new(struct named_stacks, 1);
    named->profile = profile_create();
    g_ptr_array_add(named->profile->processes, stacks);
    named->catalog = catalog_create(named->profile);
    named->nodes = g_array_ref(nodes);
    return NULL;
}

const struct stack *named_stack(const struct named_stacks *named, guint index)
{
    return catalog_stack(named->catalog, 0, g_array_index(named->nodes, uint32_t, index));
}

void named_stacks_destroy(struct named_stacks *named)
{
    catalog_destroy(named->catalog);
    profile_destroy(named->profile);
    g_array_unref(named->nodes);
    g_free(named);
}

static const char *keep(struct leaks *leaks, const struct name *name)
{
    return name && *name->bytes ? g_string_chunk_insert_const(leaks->texts, name->bytes) : NULL;
}

static struct leak_frame frame_of(struct leaks *leaks, const struct frame *frame)
{
    return (struct leak_frame){.method = keep(leaks, frame->method),
                               .file = keep(leaks, frame->file),
                               .line = frame->line,
                               .module = keep(leaks, frame->module),
                               .in_app = frame->in_app};
}

GArray *leak_frames_of(struct leaks *leaks, const struct stack *stack)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame));
    for (; stack; stack = stack->caller) {
        struct leak_frame frame = frame_of(leaks, stack->frame);
        g_array_append_val(frames, frame);
    }
    return frames;
}

/* A method written in C has the file and line of its caller, and so may a block. */
static const struct stack *innermost_ruby_frame(const struct stack *stack)
{
    while (stack->caller && stack->frame->file == stack->caller->frame->file &&
           stack->frame->line == stack->caller->frame->line)
        stack = stack->caller;
    return stack;
}

struct leak_store leak_store_at(struct leaks *leaks, struct catalog *catalog,
                                const struct stack *stack)
{
    stack = innermost_ruby_frame(stack);
    const struct frame *app_frame = stack->app_frame;
    struct leak_store store = {.place = frame_of(leaks, stack->frame),
                               .frames = leak_frames_of(leaks, stack)};
    store.entry = keep(leaks, unit_of_stack(catalog, stack));
    const struct stack *app = stack;
    while (app && app->frame != app_frame)
        app = app->caller;
    if (app)
        store.app_place = frame_of(leaks, innermost_ruby_frame(app)->frame);
    return store;
}

/* A target can name any file, and memprof may be in groups that the target's user is not. */
static bool process_could_read(const struct process *process, const struct stat *file)
{
    struct stat owner;
    return fstat(process->proc_fd, &owner) == 0 &&
           (file->st_mode & S_IROTH || file->st_uid == owner.st_uid ||
            (file->st_gid == owner.st_gid && file->st_mode & S_IRGRP));
}

/* NULL if the file has changed since the process started, since its lines may have moved. */
static char *read_source(const struct process *process, const char *file)
{
    char folder[PATH_MAX] = "";
    if (*file != '/' && readlinkat(process->proc_fd, "cwd", folder, sizeof(folder) - 1) < 0)
        return NULL;
    g_autofree char *path = g_build_filename(folder, file, NULL);
    SCOPED_FD fd = process_open_as_owner(process, path);
    struct stat status;
    uint64_t started = clock_unix() - (clock_since_boot() - process->started);
    if (fd < 0 || fstat(fd, &status) != 0 || SECONDS(status.st_mtime) > started + CLOCK_SLACK ||
        !process_could_read(process, &status)) {
        log_debug("source of %s: it cannot be read, or is newer than the process", path);
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (!log_if_error(file_read_up_to(fd, MAX_SOURCE_SIZE, text), "source of %s", path))
        return NULL;
    return g_string_free(g_steal_pointer(&text), FALSE);
}

static void read_line(struct leaks *leaks, const struct process *process, GHashTable *files,
                      struct leak_frame *place)
{
    if (!place->file || place->line <= 0)
        return;
    if (!g_hash_table_contains(files, place->file))
        g_hash_table_insert(files, (char *)place->file, read_source(process, place->file));
    const char *at = g_hash_table_lookup(files, place->file);
    for (int32_t line = 1; at && line < place->line; line++)
        at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL;
    if (!at)
        return;
    at += strspn(at, " \t");
    g_autofree char *text = g_strchomp(g_strndup(at, MIN(strcspn(at, "\n"), MAX_LINE_LENGTH)));
    place->source = *text ? g_string_chunk_insert_const(leaks->texts, text) : NULL;
}

void leaks_read_source(struct leaks *leaks, const struct process *process)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint row = 0; row < leaks->significant + leaks->bounded; row++) {
        GArray *stores = leak_at(leaks, row)->stores;
        for (guint i = 0; i < stores->len; i++) {
            read_line(leaks, process, files, &g_array_index(stores, struct leak_store, i).place);
            read_line(leaks, process, files,
                      &g_array_index(stores, struct leak_store, i).app_place);
        }
    }
}
