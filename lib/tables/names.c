#include "tables/names.h"

#include <string.h>

#include "profile/entry_frames.h"
#include "ruby/backend.h"
#include "ruby/versions.h"

/*
 * How many bytes the names may take beyond the text table's size. Overlapping records could
 * otherwise make a few megabytes into many gigabytes of names.
 */
#define MAX_EXTRA_NAME_BYTES (256U << 20)
#define MAX_STACK_DEPTH 2048

struct table_names *table_names_create(const struct table_source *source,
                                       const struct agent_shared *header,
                                       struct process_profile *profile)
{
    struct table_names *names = g_new0(struct table_names, 1);
    names->source = source;
    names->geometry = tables_geometry(source);
    for (int id = 0; id < TABLE_COUNT; id++)
        names->units[id] = header->used[id] + 1;
    names->cache = table_cache_create(source);
    names->profile = profile;
    names->series = version_series(profile->ruby_version);
    names->c_frames = g_hash_table_new(NULL, NULL);
    names->frames = g_new0(uint32_t, names->units[TABLE_FRAMES]);
    names->nodes = g_new0(uint32_t, names->units[TABLE_NODES]);
    return names;
}

void table_names_destroy(struct table_names *names)
{
    table_cache_destroy(names->cache);
    g_hash_table_unref(names->c_frames);
    g_free(names->frames);
    g_free(names->nodes);
    g_free(names);
}

enum freshness {
    CACHED,
    UNCACHED,
};

/* Reads `size` bytes from the start of a record. Leaves the buffer alone if it is out of range. */
static bool read_record(struct table_names *names, enum table_id id, uint32_t index, void *buffer,
                        size_t size, enum freshness freshness)
{
    uint64_t offset = (uint64_t)index * table_unit_size(id);
    uint64_t at = names->geometry.tables[id].records + offset;
    names->damaged =
        names->damaged || !index ||
        offset + size > (uint64_t)names->units[id] * table_unit_size(id) ||
        !(freshness == CACHED ? table_cache_read(names->cache, at, buffer, size)
                              : succeeded(tables_read(names->source, at, buffer, size)));
    return !names->damaged;
}

static uint32_t intern(struct table_names *names, const char *name)
{
    guint count = names->profile->names->len;
    uint32_t index = names->damaged ? 0 : process_profile_intern(names->profile, name);
    if (index == count)
        names->name_bytes += strlen(name);
    names->damaged |=
        names->name_bytes > (uint64_t)names->units[TABLE_TEXT] * TEXT_UNIT + MAX_EXTRA_NAME_BYTES;
    return index;
}

static uint32_t intern_owned(struct table_names *names, char *name)
{
    g_autofree char *owned = name;
    return intern(names, owned);
}

static struct recent_name *recent_slot(struct table_names *names, uint32_t code)
{
    return &names->recent[code * 0x9e3779b1U >> (32 - RECENT_NAME_BITS)];
}

static uint32_t read_text(struct table_names *names, uint32_t index, enum freshness freshness)
{
    struct recent_name *recent = recent_slot(names, index);
    if (!index || recent->code == index)
        return index ? recent->name : 0;
    struct agent_text head = {0};
    char whole[sizeof(head) + TEXT_MAX_LENGTH + 1];
    read_record(names, TABLE_TEXT, index, &head, sizeof(head), freshness);
    names->damaged |= head.length > TEXT_MAX_LENGTH;
    if (!read_record(names, TABLE_TEXT, index, whole, sizeof(head) + head.length, freshness))
        return 0;
    whole[sizeof(head) + head.length] = '\0';
    *recent = (struct recent_name){index, intern(names, whole + sizeof(head))};
    return recent->name;
}

static uint32_t text_name(struct table_names *names, uint32_t index)
{
    return read_text(names, index, CACHED);
}

/* The agent names a C method after it has stored the frame, so the text is read past the cache. */
static const char *method_name(struct table_names *names, const struct agent_frame *frame)
{
    if (!frame->method_name || frame->method_name >= names->units[TABLE_TEXT])
        return NULL;
    return process_profile_name(names->profile, read_text(names, frame->method_name, UNCACHED));
}

static const char *text_at(struct table_names *names, uint32_t index)
{
    return process_profile_name(names->profile, text_name(names, index));
}

static uint32_t class_name(struct table_names *names, uint32_t code)
{
    uint32_t value = code & CLASS_VALUE_MASK;
    if (code == value)
        return text_name(names, value);
    struct recent_name *recent = recent_slot(names, code);
    if (recent->code == code)
        return recent->name;
    char *name = code & CLASS_KIND ? ruby_backend(names->series)->kind_name(names->series, value)
                 : value           ? g_strdup_printf("(anonymous < %s)", text_at(names, value))
                                   : g_strdup("(anonymous)");
    *recent = (struct recent_name){code, intern_owned(names, name)};
    return recent->name;
}

static struct agent_frame frame_at(struct table_names *names, uint32_t index)
{
    struct agent_frame frame = {0};
    read_record(names, TABLE_FRAMES, index, &frame, sizeof(frame), CACHED);
    return frame;
}

static char *entry_name(struct table_names *names, const struct agent_frame *frame)
{
    const char *name = text_at(names, frame->label);
    if (frame->flags & FRAME_RUNS_TASK)
        return g_strdup_printf(ENTRY_TASK "%s)", name);
    return g_strdup_printf("%s%s%c%s)", frame->flags & FRAME_RUNS_JOB ? ENTRY_JOB : ENTRY_ACTION,
                           text_at(names, frame->owner), frame->flags & FRAME_SINGLETON ? '.' : '#',
                           name);
}

/* "block in store" and "Cache" make "block in Cache#store", as in Ruby 3.4's backtraces. */
static char *qualified_name(struct table_names *names, const struct agent_frame *frame)
{
    if (frame->flags & FRAME_TRUNCATED)
        return g_strdup(PROFILE_TRUNCATED_METHOD);
    if (frame->flags & FRAME_ENTRY)
        return entry_name(names, frame);
    const char *name = text_at(names, frame->label);
    const char *late_name = method_name(names, frame);
    if (frame->flags & FRAME_C_METHOD)
        name = late_name ? late_name : "(C method)";
    const char *in = g_strrstr(name, " in ");
    const char *method = in ? in + strlen(" in ") : name;
    int prefix = (int)(method - name);
    if (late_name && g_str_equal(method, EVAL_LABEL))
        method = late_name;
    bool is_body = method[0] == '<' && g_ascii_isalpha(method[1]);
    if (!frame->owner || is_body)
        return g_strdup(name);
    return g_strdup_printf("%.*s%s%c%s", prefix, name, text_at(names, frame->owner),
                           frame->flags & FRAME_SINGLETON ? '.' : '#', method);
}

static uint32_t add_frame(struct process_profile *profile, struct profile_frame frame)
{
    g_array_append_val(profile->frames, frame);
    return profile->frames->len - 1;
}

static uint32_t add_node(struct process_profile *profile, uint32_t parent, uint32_t frame)
{
    struct profile_node node = {parent, frame};
    g_array_append_val(profile->nodes, node);
    return profile->nodes->len - 1;
}

static uint32_t native_frame(struct table_names *names, const struct agent_frame *frame)
{
    names->damaged |= !frame->file || frame->file >= names->profile->native.modules->len;
    struct profile_frame result = {.module = frame->file, .address = (uint32_t)frame->line};
    return names->damaged ? 0 : add_frame(names->profile, result);
}

static uint32_t nearest_ruby_frame(const struct process_profile *profile, uint32_t node)
{
    const struct profile_node *nodes = (const void *)profile->nodes->data;
    while (node && g_array_index(profile->frames, struct profile_frame, nodes[node].frame).module)
        node = nodes[node].parent;
    return nodes[node].frame;
}

/* A C method has no file and line of its own, so it takes its caller's, if it has a caller. */
static uint32_t ruby_frame(struct table_names *names, const struct agent_frame *frame,
                           uint32_t caller)
{
    struct profile_frame result =
        g_array_index(names->profile->frames, struct profile_frame, caller);
    if (!caller) {
        result.file = text_name(names, frame->file);
        result.line = frame->line;
    }
    result.method = intern_owned(names, qualified_name(names, frame));
    return add_frame(names->profile, result);
}

static uint32_t c_method_frame(struct table_names *names, uint32_t index,
                               const struct agent_frame *frame, uint32_t caller)
{
    void *key = (void *)((uint64_t)caller << 32 | (index ^ caller * 0x9e3779b1U));
    uint32_t result = GPOINTER_TO_UINT(g_hash_table_lookup(names->c_frames, key));
    if (!result) {
        result = ruby_frame(names, frame, caller);
        g_hash_table_insert(names->c_frames, key, GUINT_TO_POINTER(result));
    }
    return result;
}

static uint32_t stack_frame(struct table_names *names, uint32_t index, uint32_t parent_node)
{
    if (index < names->units[TABLE_FRAMES] && names->frames[index])
        return names->frames[index];
    struct agent_frame frame = frame_at(names, index);
    if (names->damaged)
        return 0;
    if (frame.flags & FRAME_NATIVE)
        return names->frames[index] = native_frame(names, &frame);
    if (frame.flags & (FRAME_C_METHOD | FRAME_ENTRY))
        return c_method_frame(names, index, &frame,
                              nearest_ruby_frame(names->profile, parent_node));
    return names->frames[index] = ruby_frame(names, &frame, 0);
}

/* A stack of one frame that says why there is no other. */
static uint32_t stand_in_stack(struct table_names *names, uint32_t *node, const char *reason)
{
    if (!*node) {
        uint32_t name = process_profile_intern(names->profile, reason);
        uint32_t frame = add_frame(names->profile, (struct profile_frame){.method = name});
        *node = add_node(names->profile, 0, frame);
    }
    return *node;
}

uint32_t table_names_stack(struct table_names *names, uint32_t innermost)
{
    if (innermost == STACK_LOST)
        return stand_in_stack(names, &names->lost_stack, UNATTRIBUTED);
    if (innermost == STACK_EMPTY)
        return stand_in_stack(names, &names->empty_stack, NO_RUBY_FRAME);

    struct {
        uint32_t node;
        uint32_t frame;
    } path[MAX_STACK_DEPTH];
    uint32_t depth = 0;
    uint32_t index = innermost;
    while (index >= names->units[TABLE_NODES] || (index && !names->nodes[index])) {
        struct agent_node record = {0};
        read_record(names, TABLE_NODES, index, &record, sizeof(record), CACHED);
        names->damaged |= record.parent >= index || depth == MAX_STACK_DEPTH;
        if (names->damaged)
            return 0;
        path[depth].node = index;
        path[depth++].frame = record.frame;
        index = record.parent;
    }
    uint32_t node = names->nodes[index];
    while (depth-- > 0) {
        uint32_t frame = stack_frame(names, path[depth].frame, node);
        node = names->nodes[path[depth].node] = add_node(names->profile, node, frame);
    }
    return node;
}

void table_names_convert_row(struct table_names *names, struct profile_row *row)
{
    struct agent_frame site = frame_at(names, row->file);
    row->file = text_name(names, site.file);
    row->line = site.line;
    row->class_name = class_name(names, row->class_name);
    row->stack = table_names_stack(names, row->stack);
}
