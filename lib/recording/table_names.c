#include "recording/table_names.h"

#include <string.h>

#include "ruby/versions.h"

/* Overlapping records could otherwise make a few megabytes into many gigabytes of names. */
#define MOST_NAME_BYTES (256U << 20)
#define DEEPEST_STACK 2048

struct table_names *table_names_create(const struct table_copy *tables,
                                       struct process_profile *profile)
{
    struct table_names *names = g_new0(struct table_names, 1);
    names->tables = tables;
    names->profile = profile;
    names->series = version_series(profile->ruby_version);
    names->texts = g_hash_table_new(NULL, NULL);
    names->classes = g_hash_table_new(NULL, NULL);
    names->frames = g_hash_table_new(NULL, NULL);
    names->nodes = g_new0(uint32_t, tables[TABLE_NODES].units);
    return names;
}

void table_names_destroy(struct table_names *names)
{
    g_hash_table_unref(names->texts);
    g_hash_table_unref(names->classes);
    g_hash_table_unref(names->frames);
    g_free(names->nodes);
    g_free(names);
}

static uint32_t recall(GHashTable *table, uint64_t key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, (void *)key));
}

static uint32_t remember(GHashTable *table, uint64_t key, uint32_t value)
{
    g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(value));
    return value;
}

static uint32_t intern_owned(struct table_names *names, char *name)
{
    names->name_bytes += strlen(name);
    names->damaged |= names->name_bytes > MOST_NAME_BYTES;
    uint32_t index = names->damaged ? 0 : process_profile_intern(names->profile, name);
    g_free(name);
    return index;
}

static uint32_t text_name(struct table_names *names, uint32_t index)
{
    if (!index || recall(names->texts, index))
        return recall(names->texts, index);
    const struct table_copy *table = &names->tables[TABLE_TEXT];
    const struct agent_text *text =
        index < table->units ? (const void *)(table->records + (size_t)index * TEXT_UNIT) : NULL;
    if (!text || text->length > TEXT_MAX_LENGTH ||
        sizeof(*text) + text->length > (size_t)(table->units - index) * TEXT_UNIT) {
        names->damaged = true;
        return 0;
    }
    return remember(names->texts, index, intern_owned(names, g_strndup(text->bytes, text->length)));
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
    if (recall(names->classes, code))
        return recall(names->classes, code);
    char *name = code & CLASS_KIND ? version_kind_name(names->series, value)
                 : value           ? g_strdup_printf("(anonymous < %s)", text_at(names, value))
                                   : g_strdup("(anonymous)");
    return remember(names->classes, code, intern_owned(names, name));
}

static const struct agent_frame *frame_at(struct table_names *names, uint32_t index)
{
    static const struct agent_frame blank;
    const struct table_copy *table = &names->tables[TABLE_FRAMES];
    names->damaged |= !index || index >= table->units;
    return names->damaged ? &blank : (const struct agent_frame *)table->records + index;
}

/* "block in store" and "Cache" make "block in Cache#store", as in Ruby 3.4's backtraces. */
static char *method_label(struct table_names *names, const struct agent_frame *frame)
{
    if (frame->flags & FRAME_TRUNCATED)
        return g_strdup(PROFILE_TRUNCATED_METHOD);
    const char *label = text_at(names, frame->label);
    if (frame->flags & FRAME_C_METHOD)
        label = frame->method_name ? text_at(names, frame->method_name) : "(C method)";
    const char *in = g_strrstr(label, " in ");
    const char *method = in ? in + strlen(" in ") : label;
    int prefix = (int)(method - label);
    if (frame->method_name && g_str_equal(method, EVAL_LABEL))
        method = text_at(names, frame->method_name);
    bool is_body = method[0] == '<' && g_ascii_isalpha(method[1]);
    if (!frame->owner || is_body)
        return g_strdup(label);
    return g_strdup_printf("%.*s%s%c%s", prefix, label, text_at(names, frame->owner),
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

static uint32_t native_frame(struct table_names *names, uint32_t index)
{
    const struct agent_frame *frame = frame_at(names, index);
    names->damaged |= !frame->file || frame->file >= names->profile->native.modules->len;
    if (names->damaged || recall(names->frames, index))
        return recall(names->frames, index);
    struct profile_frame result = {.module = frame->file, .address = (uint32_t)frame->line};
    return remember(names->frames, index, add_frame(names->profile, result));
}

static uint32_t nearest_ruby_frame(const struct process_profile *profile, uint32_t node)
{
    const struct profile_node *nodes = (const void *)profile->nodes->data;
    while (node && g_array_index(profile->frames, struct profile_frame, nodes[node].frame).module)
        node = nodes[node].parent;
    return nodes[node].frame;
}

/* A C method has no place of its own, so it takes its caller's. */
static uint32_t stack_frame(struct table_names *names, uint32_t index, uint32_t parent_node)
{
    struct process_profile *profile = names->profile;
    const struct agent_frame *frame = frame_at(names, index);
    if (frame->flags & FRAME_NATIVE)
        return native_frame(names, index);
    uint32_t caller = frame->flags & FRAME_C_METHOD ? nearest_ruby_frame(profile, parent_node) : 0;
    uint64_t key = (uint64_t)caller << 32 | (index ^ caller * 0x9e3779b1U);
    if (recall(names->frames, key))
        return recall(names->frames, key);

    struct profile_frame result = g_array_index(profile->frames, struct profile_frame, caller);
    if (!caller) {
        result.file = text_name(names, frame->file);
        result.line = frame->line;
    }
    result.method = intern_owned(names, method_label(names, frame));
    return remember(names->frames, key, add_frame(profile, result));
}

/* A stack of one frame that says why there is no other. */
static uint32_t stand_in_stack(struct table_names *names, uint32_t *node, const char *label)
{
    if (!*node) {
        uint32_t name = process_profile_intern(names->profile, label);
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

    const struct table_copy *table = &names->tables[TABLE_NODES];
    const struct agent_node *nodes = (const struct agent_node *)table->records;
    uint32_t path[DEEPEST_STACK];
    uint32_t depth = 0;
    uint32_t index = innermost;
    for (; index >= table->units || (index && !names->nodes[index]); index = nodes[index].parent) {
        if (index >= table->units || nodes[index].parent >= index || depth == DEEPEST_STACK) {
            names->damaged = true;
            return 0;
        }
        path[depth++] = index;
    }
    uint32_t node = names->nodes[index];
    while (depth-- > 0) {
        uint32_t frame = stack_frame(names, nodes[path[depth]].frame, node);
        node = names->nodes[path[depth]] = add_node(names->profile, node, frame);
    }
    return node;
}

struct profile_row table_names_row(struct table_names *names, const struct agent_row *row)
{
    const struct agent_frame *site = frame_at(names, row->site);
    return (struct profile_row){.file = text_name(names, site->file),
                                .line = site->line,
                                .class_name = class_name(names, row->class_name),
                                .stack = table_names_stack(names, row->stack)};
}
