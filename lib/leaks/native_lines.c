#include "leaks/native_lines.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "leaks/frames.h"
#include "process/modules.h"
#include "symbols/resolve.h"
#include "tables/decode.h"

/* Growth has paused if a part of the wait gains this many times less than the mean part. */
#define MAX_UNEVENNESS 4
/* A stack is steady if it holds this many times as much as it has ever freed. */
#define MIN_HELD_PER_FALL 8

char *place_key(const char *file, int32_t line)
{
    return g_strdup_printf("%s:%d", file ? file : "", line);
}

static void line_destroy(void *item)
{
    struct native_line *line = item;
    g_free(line->place);
    g_free(line->receiver);
    g_free(line->library);
    g_free(line);
}

static const struct profile_frame *frame_of(const struct process_profile *named, uint32_t node)
{
    return &g_array_index(named->frames, struct profile_frame,
                          g_array_index(named->nodes, struct profile_node, node).frame);
}

static const struct profile_frame *innermost_ruby_frame(const struct process_profile *named,
                                                        uint32_t node)
{
    for (; node; node = g_array_index(named->nodes, struct profile_node, node).parent) {
        const struct profile_frame *frame = frame_of(named, node);
        if (!frame->module && frame->file && frame->line)
            return frame;
    }
    return NULL;
}

static bool is_rubys(const struct process_profile *named, uint32_t node)
{
    uint32_t module = frame_of(named, node)->module;
    return !module ||
           g_array_index(named->native.modules, struct profile_module, module).is_interpreter;
}

static bool is_within_core(const struct process_profile *named, uint32_t node)
{
    while (node && frame_of(named, node)->module && is_rubys(named, node))
        node = g_array_index(named->nodes, struct profile_node, node).parent;
    return is_rubys(named, node);
}

static bool calls_through_ffi(const struct process_profile *named, uint32_t node)
{
    for (; node && frame_of(named, node)->module;
         node = g_array_index(named->nodes, struct profile_node, node).parent) {
        const struct profile_module *module = &g_array_index(
            named->native.modules, struct profile_module, frame_of(named, node)->module);
        if (strstr(process_profile_name(named, module->path), "/libffi"))
            return true;
    }
    return false;
}

/* A stack with no Ruby frame, as on a library's own thread, goes by the call of malloc. */
static struct native_line *line_for(struct native_lines *lines, uint32_t node)
{
    const struct process_profile *named = lines->named->processes->pdata[0];
    const struct profile_frame *ruby = innermost_ruby_frame(named, node);
    const struct profile_frame *call = frame_of(named, node);
    g_autofree char *place = ruby ? place_key(process_profile_name(named, ruby->file), ruby->line)
                                  : g_strdup_printf("%u+%" PRIx64, call->module, call->address);
    struct native_line *line = g_hash_table_lookup(lines->by_place, place);
    if (!line) {
        line = g_new0(struct native_line, 1);
        line->place = g_steal_pointer(&place);
        g_hash_table_insert(lines->by_place, line->place, line);
        g_ptr_array_add(lines->all, line);
    }
    return line;
}

static void add_up(struct native_course *sum, const struct native_course *course)
{
    sum->held += course->held;
    sum->allocated += course->allocated;
    for (int part = 0; part < NATIVE_PARTS; part++)
        sum->lows[part] += course->lows[part];
}

static void add_course(struct native_lines *lines, const struct native_course *course,
                       uint32_t node)
{
    const struct process_profile *named = lines->named->processes->pdata[0];
    struct native_line *line = line_for(lines, node);
    bool is_steady = course->fallen <= course->held / MIN_HELD_PER_FALL;
    add_up(&line->course, course);
    if (is_steady)
        add_up(&line->steady, course);
    line->unowned = line->course.held;
    if (is_rubys(named, node)) {
        line->held_by_core += is_within_core(named, node) ? course->held : 0;
        line->held_by_ruby += course->held;
        line->allocated_by_ruby += course->allocated;
    }
    uint64_t rank = is_steady ? course->held * MIN_HELD_PER_FALL : course->held;
    if (rank <= line->rank)
        return;
    line->rank = rank;
    line->most_held = course->held;
    line->is_foreign = calls_through_ffi(named, node);
    line->course.stack = node;
    line->course.fallen = course->fallen;
    const struct profile_frame *ruby = innermost_ruby_frame(named, node);
    const char *method = ruby ? process_profile_name(named, ruby->method) : "";
    g_free(line->receiver);
    line->receiver = strchr(method, '#') ? g_strndup(method, strcspn(method, "#")) : NULL;
    g_free(line->library);
    line->library = strpbrk(method, "#.") && g_ascii_isupper(*method)
                        ? g_strndup(method, strcspn(method, ":#."))
                        : NULL;
}

struct native_lines *native_lines_create(const struct native_log *log,
                                         const struct table_source *source)
{
    struct native_lines *lines = g_new0(struct native_lines, 1);
    lines->all = g_ptr_array_new_with_free_func(line_destroy);
    lines->by_place = g_hash_table_new(g_str_hash, g_str_equal);
    lines->named = profile_create();
    g_autoptr(GArray) courses = native_log_courses(log);
    g_autofree uint32_t *nodes = g_new(uint32_t, courses->len);
    for (guint i = 0; i < courses->len; i++)
        nodes[i] = g_array_index(courses, struct native_course, i).stack;
    struct process_profile *named;
    if (!courses->len || !log_if_error(tables_name_stacks(source, nodes, courses->len, &named),
                                       "naming the native stacks"))
        return lines;
    g_ptr_array_add(lines->named->processes, named);
    for (guint i = 0; i < courses->len; i++) {
        if (nodes[i])
            add_course(lines, &g_array_index(courses, struct native_course, i), nodes[i]);
    }
    return lines;
}

void native_lines_destroy(struct native_lines *lines)
{
    g_hash_table_unref(lines->by_place);
    g_ptr_array_unref(lines->all);
    profile_destroy(lines->named);
    g_free(lines);
}

struct native_line *native_line_at(const struct native_lines *lines, const char *file, int32_t line)
{
    g_autofree char *place = place_key(file, line);
    return g_hash_table_lookup(lines->by_place, place);
}

static bool accumulates(const struct native_course *course)
{
    uint64_t least_gain = course->lows[NATIVE_PARTS - 1] / (NATIVE_PARTS - 1) / MAX_UNEVENNESS;
    for (int part = 0; part < NATIVE_PARTS; part++) {
        uint64_t next = part + 1 < NATIVE_PARTS ? course->lows[part + 1] : course->held;
        if (next <= course->lows[part] + least_gain)
            return false;
    }
    return true;
}

bool native_line_accumulates(const struct native_line *line)
{
    return native_line_accumulated(line) > 0;
}

/* A line's garbage can rise and fall by more than it leaks, so its steady stacks are tried too. */
uint64_t native_line_accumulated(const struct native_line *line)
{
    const struct native_course *course = accumulates(&line->course) ? &line->course : &line->steady;
    /* In an even rise the last low is 3/4 of the end. What is over twice that low was a burst. */
    return accumulates(course) ? MIN(course->held, 2 * course->lows[NATIVE_PARTS - 1]) : 0;
}

GArray *native_line_frames(const struct native_lines *lines, const struct native_line *line,
                           struct process *process, struct leaks *leaks)
{
    struct process_profile *named = lines->named->processes->pdata[0];
    g_array_set_size(named->native.rows, 0);
    g_array_append_vals(named->native.rows, &(struct native_row){.stack = line->course.stack}, 1);
    profile_resolve(named, &(struct resolve_options){false, process_open_path, process});
    SCOPED(catalog) catalog = catalog_create(lines->named);
    uint32_t resolved = g_array_index(named->native.rows, struct native_row, 0).stack;
    return leak_frames_of(leaks, catalog_stack(catalog, 0, resolved));
}
