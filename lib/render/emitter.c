#include "render/emitter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/log.h"
#include "render/emitter_syntax.h"

#define MAX_KEPT_BYTES (64U << 20)

struct emitter {
    enum report_format format;
    const struct syntax *syntax;
    void *writer;
    bool failed;
    GHashTable *kept_rows; /* an item of emit_recurring_row() to its GBytes */
    size_t kept_bytes;
};

struct emitter *emitter_create(enum report_format format, FILE *out)
{
    struct emitter *emitter = g_new0(struct emitter, 1);
    emitter->format = format;
    emitter->syntax = format == FORMAT_JSON ? &json_syntax : &yaml_syntax;
    emitter->writer = emitter->syntax->create(out);
    emitter->kept_rows = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    return emitter;
}

struct error *emitter_finish(struct emitter *emitter)
{
    const struct syntax *syntax = emitter->syntax;
    bool complete = syntax->finish(emitter->writer) && !emitter->failed;
    g_hash_table_unref(emitter->kept_rows);
    g_free(emitter);
    return complete ? NULL : error_create("cannot write the data as %s", syntax->name);
}

static void put_scalar(struct emitter *emitter, enum scalar kind, const char *bytes)
{
    if (emitter->failed)
        return;
    g_autofree char *repaired = g_utf8_validate(bytes, -1, NULL) ? NULL : text_to_utf8(bytes);
    emitter->failed = !emitter->syntax->scalar(emitter->writer, kind, repaired ? repaired : bytes);
}

static void put_value(struct emitter *emitter, const char *key, enum scalar kind, const char *text)
{
    if (key)
        put_scalar(emitter, SCALAR_KEY, key);
    put_scalar(emitter, kind, text);
}

static void begin(struct emitter *emitter, const char *key, enum container container)
{
    if (key)
        put_scalar(emitter, SCALAR_KEY, key);
    emitter->failed = emitter->failed || !emitter->syntax->begin(emitter->writer, container);
}

static void end(struct emitter *emitter, enum container container)
{
    emitter->failed = emitter->failed || !emitter->syntax->end(emitter->writer, container);
}

void emit_map_begin(struct emitter *emitter, const char *key)
{
    begin(emitter, key, CONTAINER_MAP);
}

void emit_row_begin(struct emitter *emitter, const char *key)
{
    begin(emitter, key, CONTAINER_ROW);
}

void emit_map_end(struct emitter *emitter)
{
    end(emitter, CONTAINER_MAP);
}

void emit_list_begin(struct emitter *emitter, const char *key)
{
    begin(emitter, key, CONTAINER_LIST);
}

void emit_list_end(struct emitter *emitter)
{
    end(emitter, CONTAINER_LIST);
}

void emit_string(struct emitter *emitter, const char *key, const char *value)
{
    if (value)
        put_value(emitter, key, SCALAR_STRING, value);
    else
        emit_null(emitter, key);
}

void emit_int(struct emitter *emitter, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, value);
    put_value(emitter, key, SCALAR_LITERAL, text);
}

void emit_uint(struct emitter *emitter, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, value);
    put_value(emitter, key, SCALAR_LITERAL, text);
}

void emit_decimal(struct emitter *emitter, const char *key, double value, int places)
{
    if (!isfinite(value)) {
        emit_null(emitter, key);
        return;
    }
    /* Unlike printf, this writes a point in every locale. */
    char format[8], text[384];
    snprintf(format, sizeof(format), "%%.%df", CLAMP(places, 0, 17));
    g_ascii_formatd(text, sizeof(text), format, value);
    for (char *last = strchr(text, '\0') - 1; places > 0 && *last == '0' && last[-1] != '.'; last--)
        *last = '\0';
    put_value(emitter, key, SCALAR_LITERAL, text);
}

void emit_bool(struct emitter *emitter, const char *key, bool value)
{
    put_value(emitter, key, SCALAR_LITERAL, value ? "true" : "false");
}

void emit_null(struct emitter *emitter, const char *key)
{
    put_value(emitter, key, SCALAR_LITERAL, "null");
}

void emit_verbatim(struct emitter *emitter, const char *key, const char *json)
{
    put_value(emitter, key, SCALAR_LITERAL, json);
}

/* Writes the row as a document of its own, and returns that without its newline, or NULL. */
static GBytes *render_row(enum report_format format, void (*emit)(struct emitter *, const void *),
                          const void *item)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return NULL;
    struct emitter *emitter = emitter_create(format, memory);
    emit(emitter, item);
    bool complete = log_if_error(emitter_finish(emitter), "caching a row") && !ferror(memory);
    GBytes *row = fclose(memory) == 0 && complete ? g_bytes_new(text, size - 1) : NULL;
    free(text);
    return row;
}

void emit_recurring_row(struct emitter *emitter, void (*emit)(struct emitter *, const void *),
                        const void *item)
{
    if (emitter->failed)
        return;
    GBytes *row = g_hash_table_lookup(emitter->kept_rows, item);
    if (!row && emitter->kept_bytes < MAX_KEPT_BYTES) {
        row = render_row(emitter->format, emit, item);
        if (row) {
            g_hash_table_insert(emitter->kept_rows, (void *)item, row);
            emitter->kept_bytes += g_bytes_get_size(row);
        }
    }
    size_t size = 0;
    const char *text = row ? g_bytes_get_data(row, &size) : NULL;
    if (!text || !emitter->syntax->paste_row(emitter->writer, text, size))
        emit(emitter, item);
}
