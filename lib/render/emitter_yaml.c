#include <glib.h>
#include <string.h>
#include <yaml.h>

#include "render/emitter_syntax.h"

#define INDENT 2
#define MAX_DEPTH 64

struct level {
    enum container container;
    int indent;
    bool on_one_line;
};

struct yaml_writer {
    yaml_emitter_t emitter;
    FILE *out;
    bool started;
    bool after_row; /* the last thing written was the closing brace of a row */
    unsigned depth;
    struct level levels[MAX_DEPTH];
};

static int write_out(void *out, unsigned char *text, size_t size)
{
    fwrite_unlocked(text, 1, size, out);
    return 1;
}

static bool send_event(struct yaml_writer *writer, int initialized, yaml_event_t *event)
{
    writer->after_row = false;
    return writer->started && initialized && yaml_emitter_emit(&writer->emitter, event);
}

static void *yaml_create(FILE *out)
{
    struct yaml_writer *writer = g_new0(struct yaml_writer, 1);
    writer->out = out;
    yaml_emitter_t *emitter = &writer->emitter;
    if (!yaml_emitter_initialize(emitter))
        return writer;
    yaml_emitter_set_output(emitter, write_out, out);
    yaml_emitter_set_indent(emitter, INDENT);
    yaml_emitter_set_unicode(emitter, 1);
    yaml_emitter_set_width(emitter, -1);

    yaml_event_t event;
    writer->started = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
                      yaml_emitter_emit(emitter, &event) &&
                      yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
                      yaml_emitter_emit(emitter, &event);
    return writer;
}

static bool yaml_finish(void *self)
{
    struct yaml_writer *writer = self;
    yaml_event_t event;
    bool finished = writer->started && writer->depth == 0 && !writer->emitter.error &&
                    send_event(writer, yaml_document_end_event_initialize(&event, 1), &event) &&
                    send_event(writer, yaml_stream_end_event_initialize(&event), &event);
    yaml_emitter_delete(&writer->emitter);
    g_free(writer);
    return finished;
}

static struct level level_inside(const struct level *outer, enum container container)
{
    struct level level = {.container = container, .on_one_line = container == CONTAINER_ROW};
    if (outer) {
        /* libyaml puts a list's dashes right under its key. */
        bool under_key = container == CONTAINER_LIST && outer->container != CONTAINER_LIST;
        level.indent = outer->indent + (under_key ? 0 : INDENT);
        level.on_one_line |= outer->on_one_line;
    }
    return level;
}

static const struct level *innermost(const struct yaml_writer *writer)
{
    return writer->depth > 0 ? &writer->levels[writer->depth - 1] : NULL;
}

static bool yaml_begin(void *self, enum container container)
{
    struct yaml_writer *writer = self;
    if (writer->depth == MAX_DEPTH)
        return false;
    struct level level = level_inside(innermost(writer), container);
    writer->levels[writer->depth++] = level;

    yaml_event_t event;
    int initialized =
        container == CONTAINER_LIST
            ? yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE)
            : yaml_mapping_start_event_initialize(&event, NULL, NULL, 1,
                                                  level.on_one_line ? YAML_FLOW_MAPPING_STYLE
                                                                    : YAML_BLOCK_MAPPING_STYLE);
    return send_event(writer, initialized, &event);
}

static bool yaml_end(void *self, enum container container)
{
    struct yaml_writer *writer = self;
    if (writer->depth == 0)
        return false;
    yaml_event_t event;
    bool sent = send_event(writer,
                           container == CONTAINER_LIST ? yaml_sequence_end_event_initialize(&event)
                                                       : yaml_mapping_end_event_initialize(&event),
                           &event);
    writer->after_row = writer->levels[--writer->depth].container == CONTAINER_ROW;
    return sent;
}

/* Whether every YAML reader takes the key for a string when it has no quotes. */
static bool is_plain_key(const char *key)
{
    static const char *const keywords[] = {"y",   "n",    "yes",   "no",   "on",
                                           "off", "true", "false", "null", NULL};
    return g_ascii_islower(key[0]) &&
           key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0' &&
           !g_strv_contains(keywords, key);
}

static bool yaml_scalar(void *writer, enum scalar kind, const char *text)
{
    bool plain = kind == SCALAR_LITERAL || (kind == SCALAR_KEY && is_plain_key(text));
    yaml_event_t event;
    int initialized = yaml_scalar_event_initialize(
        &event, NULL, NULL, (yaml_char_t *)text, -1, 1, 1,
        plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    return send_event(writer, initialized, &event);
}

/*
 * libyaml cannot take text that is already formatted. After a row in a list it has no events queued
 * and has not begun the next line, so whole lines can be written past it.
 */
static bool yaml_paste_row(void *self, const char *text, size_t size)
{
    struct yaml_writer *writer = self;
    const struct level *list = innermost(writer);
    if (!writer->after_row || !list || list->container != CONTAINER_LIST || list->on_one_line ||
        !yaml_emitter_flush(&writer->emitter))
        return false;
    putc_unlocked('\n', writer->out);
    for (int i = 0; i < list->indent; i++)
        putc_unlocked(' ', writer->out);
    fputs_unlocked("- ", writer->out);
    fwrite_unlocked(text, 1, size, writer->out);
    return true;
}

const struct syntax yaml_syntax = {
    .name = "YAML",
    .create = yaml_create,
    .finish = yaml_finish,
    .begin = yaml_begin,
    .end = yaml_end,
    .scalar = yaml_scalar,
    .paste_row = yaml_paste_row,
};
