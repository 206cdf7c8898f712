/* A JSON library would take several times as long over a gigabyte of addresses. */
#include <string.h>

#include "base/escape.h"
#include "heap/dump.h"
#include "heap/dump_line.h"

#define FLUSH_SIZE (1U << 16)
/* With every key as a label there can be millions, most of which are used once. */
#define MAX_CACHED_TEXTS 100000
#define PROGRESS_INTERVAL 65536

enum {
    GENERATION_OLDER = 1,
    GENERATION_RECORDED = 2,
};

struct writer {
    const struct heap *heap;
    const struct dump_options *options;
    FILE *out;
    GString *line;
    char **quoted; /* each text as JSON, once it has been used */
};

#define PUT(writer, literal) g_string_append_len((writer)->line, literal, sizeof(literal) - 1)

static void put_digits(struct writer *writer, uint64_t value, unsigned base)
{
    char digits[24];
    char *start = digits + sizeof(digits);
    do {
        *--start = "0123456789abcdef"[base == 16 ? value & 15 : value % 10];
        value = base == 16 ? value >> 4 : value / 10;
    } while (value);
    g_string_append_len(writer->line, start, digits + sizeof(digits) - start);
}

static void put_address(struct writer *writer, uint32_t object)
{
    PUT(writer, "\"0x");
    put_digits(writer, heap_at(writer->heap, object)->address, 16);
    g_string_append_c(writer->line, '"');
}

static void put_quoted(struct writer *writer, uint32_t text)
{
    GString *line = writer->line;
    if (text < MAX_CACHED_TEXTS && writer->quoted[text]) {
        g_string_append(line, writer->quoted[text]);
        return;
    }
    size_t start = line->len;
    g_autofree char *utf8 = text_to_utf8(heap_text(writer->heap, text));
    dump_append_quoted(line, utf8, strlen(utf8));
    if (text < MAX_CACHED_TEXTS)
        writer->quoted[text] = g_strdup(line->str + start);
}

static void put_key(struct writer *writer, const char *key)
{
    PUT(writer, ", \"");
    g_string_append(writer->line, key);
    PUT(writer, "\":");
}

static void put_number(struct writer *writer, const char *key, int64_t value)
{
    put_key(writer, key);
    if (value < 0)
        g_string_append_c(writer->line, '-');
    put_digits(writer, (uint64_t)ABS(value), 10);
}

/* Each of these three writes nothing for 0. */

static void put_text(struct writer *writer, const char *key, uint32_t text)
{
    if (!text)
        return;
    put_key(writer, key);
    put_quoted(writer, text);
}

static void put_object(struct writer *writer, const char *key, uint32_t object)
{
    if (!object)
        return;
    put_key(writer, key);
    put_address(writer, object);
}

static void put_flag(struct writer *writer, const char *key, bool set)
{
    if (!set)
        return;
    put_key(writer, key);
    PUT(writer, "true");
}

static void flush_if_full(struct writer *writer, size_t limit)
{
    if (writer->line->len < limit)
        return;
    (void)!fwrite(writer->line->str, 1, writer->line->len, writer->out);
    g_string_truncate(writer->line, 0);
}

static void put_edges(struct writer *writer, uint32_t object)
{
    uint32_t count;
    const uint32_t *references = heap_references(writer->heap, object, &count);
    for (uint32_t i = 0; i < count && object != writer->heap->root; i++) {
        g_string_append(writer->line, i ? ", " : ", \"references\":[");
        put_address(writer, references[i]);
        if (i + 1 == count)
            g_string_append_c(writer->line, ']');
        flush_if_full(writer, FLUSH_SIZE);
    }
    const struct heap_name *names = heap_names(writer->heap, object, &count);
    for (uint32_t i = 0; i < count; i++) {
        g_string_append(writer->line, i ? ", " : ", \"names\":{");
        put_quoted(writer, names[i].label);
        g_string_append_c(writer->line, ':');
        put_address(writer, names[i].target);
        if (i + 1 == count)
            g_string_append_c(writer->line, '}');
    }
}

static void put_value(struct writer *writer, uint32_t object)
{
    const struct heap_contents *contents = heap_contents(writer->heap, object);
    /* As in Ruby's dumps, binary data has no value. */
    if (!contents || !g_utf8_validate_len(contents->bytes, contents->size, NULL))
        return;
    put_key(writer, "value");
    dump_append_quoted(writer->line, contents->bytes, contents->size);
}

static uint32_t real_class(const struct heap *heap, uint32_t class_object)
{
    for (int i = 0;
         i < HEAP_MAX_ANCESTORS && class_object && !heap_is_real_class(heap, class_object); i++)
        class_object = heap_detail(heap, class_object)->superclass;
    return class_object;
}

static void put_details(struct writer *writer, uint32_t index)
{
    const struct heap *heap = writer->heap;
    const struct heap_object *object = heap_at(heap, index);
    const struct heap_detail *detail = heap_detail(heap, index);
    put_flag(writer, "frozen", object->frozen);
    put_flag(writer, "embedded", object->embedded);
    put_flag(writer, "fstring", object->interned);
    put_flag(writer, "shared", object->shared);
    if (heap_has_length(object))
        put_number(writer,
                   object->type == HEAP_STRING  ? "bytesize"
                   : object->type == HEAP_ARRAY ? "length"
                                                : "size",
                   object->length);
    put_value(writer, index);
    if (object->type == HEAP_STRING)
        put_text(writer, "encoding", heap->encodings[object->encoding]);
    put_text(writer,
             object->type == HEAP_IMEMO  ? "imemo_type"
             : object->type == HEAP_NODE ? "node_type"
                                         : "struct",
             detail->inner);
    put_object(writer, "superclass", detail->superclass);
    put_text(writer, "name", detail->name);
    if (detail->singleton)
        put_text(writer, "real_class_name", heap_detail(heap, real_class(heap, index))->name);
    put_flag(writer, "singleton", detail->singleton);
    put_text(writer, "source_file", detail->file);
    if (detail->file)
        put_number(writer, "source_line", detail->line);
    if (detail->open_fd)
        put_number(writer, "fd", detail->open_fd - 1);
}

static void write_object(struct writer *writer, uint32_t index)
{
    const struct heap *heap = writer->heap;
    const struct heap_object *object = heap_at(heap, index);
    PUT(writer, "{\"address\":");
    put_address(writer, index);
    PUT(writer, ", \"type\":\"");
    g_string_append(writer->line, heap_type_name(object->type));
    g_string_append_c(writer->line, '"');
    put_object(writer, "class", object->class_object);
    /* Most classes are older than the recording, and so not in the file. */
    if (writer->options->only_recorded)
        put_text(writer, "class_name", heap_class_name(heap, index));
    put_details(writer, index);
    put_edges(writer, index);
    put_text(writer, "file", heap_site(heap, index)->file);
    if (heap_site(heap, index)->file)
        put_number(writer, "line", heap_site(heap, index)->line);
    /* heapy adds up the sizes of only those objects that have a generation above 0. */
    put_number(writer, "generation", object->site ? GENERATION_RECORDED : GENERATION_OLDER);
    put_number(writer, "memsize", (int64_t)object->bytes);
    /* sheap reads a size only if a comma follows it, as one does in Ruby's dumps. */
    PUT(writer, ", \"flags\":{}}\n");
}

static void write_roots(struct writer *writer)
{
    const struct heap *heap = writer->heap;
    PUT(writer, "{\"type\":\"ROOT\", \"root\":\"global_variables\", \"references\":[]");
    put_number(writer, "memprof", DUMP_VERSION);
    put_number(writer, "objects", heap->first_root - 1);
    put_flag(writer, "unnamed", !heap->has_names);
    put_edges(writer, heap->root);
    PUT(writer, "}\n");
    for (uint32_t kind = heap->first_root; kind < heap->root; kind++) {
        PUT(writer, "{\"type\":\"ROOT\"");
        put_text(writer, "root", heap_detail(heap, kind)->name);
        put_edges(writer, kind);
        PUT(writer, "}\n");
    }
}

uint64_t dump_write(const struct heap *heap, const struct dump_options *options, FILE *out)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(quoted, (gint)MIN(heap_text_count(heap), MAX_CACHED_TEXTS));
    struct writer writer = {heap, options, out, line, (char **)quoted->pdata};
    if (!options->only_recorded)
        write_roots(&writer);
    uint64_t written = 0;
    for (uint32_t i = 1; i < heap->first_root && !ferror(out); i++) {
        if (options->progress && i % PROGRESS_INTERVAL == 0)
            options->progress("Writing the dump", i, heap->first_root);
        if (options->only_recorded && !heap_at(heap, i)->site)
            continue;
        write_object(&writer, i);
        written++;
        flush_if_full(&writer, FLUSH_SIZE);
    }
    flush_if_full(&writer, 0);
    return written;
}
