/*
 * yajl indents either all of a document or none of it. So a row goes to a second generator, which
 * does not indent, and from there into the document as one token.
 */
#include <glib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "render/emitter_syntax.h"

struct json_writer {
    yajl_gen document;
    yajl_gen row;
    unsigned depth;
    unsigned row_depth; /* containers open in `row` */
};

static void write_out(void *out, const char *text, size_t size)
{
    fwrite_unlocked(text, 1, size, out);
}

static void *json_create(FILE *out)
{
    struct json_writer *writer = g_new0(struct json_writer, 1);
    writer->document = yajl_gen_alloc(NULL);
    writer->row = yajl_gen_alloc(NULL);
    yajl_gen_config(writer->document, yajl_gen_print_callback, write_out, out);
    yajl_gen_config(writer->document, yajl_gen_beautify, 1);
    yajl_gen_config(writer->document, yajl_gen_indent_string, "  ");
    return writer;
}

static bool json_finish(void *self)
{
    struct json_writer *writer = self;
    bool closed = writer->depth == 0;
    yajl_gen_free(writer->document);
    yajl_gen_free(writer->row);
    g_free(writer);
    return closed;
}

static yajl_gen current(const struct json_writer *writer)
{
    return writer->row_depth > 0 ? writer->row : writer->document;
}

/* yajl_gen_number() copies its text unchecked, with the right punctuation around it. */
static bool json_paste(void *writer, const char *text, size_t size)
{
    return yajl_gen_number(current(writer), text, size) == yajl_gen_status_ok;
}

static bool json_begin(void *self, enum container container)
{
    struct json_writer *writer = self;
    writer->depth++;
    if (writer->row_depth > 0 || container == CONTAINER_ROW)
        writer->row_depth++;
    yajl_gen generator = current(writer);
    return (container == CONTAINER_LIST ? yajl_gen_array_open(generator)
                                        : yajl_gen_map_open(generator)) == yajl_gen_status_ok;
}

static bool finish_row(struct json_writer *writer)
{
    const unsigned char *text;
    size_t size;
    bool pasted = yajl_gen_get_buf(writer->row, &text, &size) == yajl_gen_status_ok &&
                  json_paste(writer, (const char *)text, size);
    yajl_gen_clear(writer->row);
    yajl_gen_reset(writer->row, NULL);
    return pasted;
}

static bool json_end(void *self, enum container container)
{
    struct json_writer *writer = self;
    if (writer->depth == 0)
        return false;
    writer->depth--;
    yajl_gen generator = current(writer);
    if ((container == CONTAINER_LIST ? yajl_gen_array_close(generator)
                                     : yajl_gen_map_close(generator)) != yajl_gen_status_ok)
        return false;
    bool ends_row = writer->row_depth > 0 && --writer->row_depth == 0;
    return !ends_row || finish_row(writer);
}

static bool json_scalar(void *writer, enum scalar kind, const char *text)
{
    if (kind == SCALAR_LITERAL)
        return json_paste(writer, text, strlen(text));
    return yajl_gen_string(current(writer), (const unsigned char *)text, strlen(text)) ==
           yajl_gen_status_ok;
}

const struct syntax json_syntax = {
    .name = "JSON",
    .create = json_create,
    .finish = json_finish,
    .begin = json_begin,
    .end = json_end,
    .scalar = json_scalar,
    .paste_row = json_paste,
};
