#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "heap/builder.h"
#include "heap/dump.h"
#include "heap/dump_line.h"
#include "heap/labels.h"

#define BLOCK_SIZE (1U << 18)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    const char *path;
    const struct dump_reading *reading;
    struct heap_builder *builder;
    struct line_parser *parser;
    GString *line; /* so far */
    uint64_t line_number;
    GArray *other_lines; /* uint32_t: for each line with no object, how many came before it */
    GHashTable *sites;
    int64_t version; /* 0 in Ruby's own dumps */
    uint64_t promised;
    uint64_t edges;
    bool has_roots;
};

static struct error *damaged_at(const struct reader *reader, uint64_t line, const char *problem)
{
    return error_create("%s, line %" PRIu64 ": %s. %s", reader->path, line, problem,
                        line == 1 ? "A heap dump comes from `memprof dump` or ObjectSpace.dump_all"
                                  : "The dump is damaged; make or copy it again");
}

static struct error *damaged(const struct reader *reader, const char *problem)
{
    return damaged_at(reader, reader->line_number, problem);
}

static uint32_t text_of(const struct reader *reader, const struct dump_line *line,
                        enum dump_field field)
{
    const GString *text = line->strings[field];
    return text->len ? heap_intern(reader->builder->heap, text->str) : 0;
}

static uint32_t site_of(struct reader *reader, const struct dump_line *line)
{
    uint32_t file = text_of(reader, line, FIELD_FILE);
    int32_t number = (int32_t)line->numbers[FIELD_LINE];
    void *key = GSIZE_TO_POINTER((gsize)file << 32 | (file * 0x9e3779b1U ^ (uint32_t)number));
    uint32_t site = file ? GPOINTER_TO_UINT(g_hash_table_lookup(reader->sites, key)) : 0;
    if (file && !site) {
        site = heap_add_site(reader->builder->heap, line->strings[FIELD_FILE]->str, number);
        g_hash_table_insert(reader->sites, key, GUINT_TO_POINTER(site));
    }
    return site;
}

static uint32_t detail_of(const struct reader *reader, const struct dump_line *line)
{
    struct heap_detail detail = {.name = text_of(reader, line, FIELD_NAME),
                                 .inner = text_of(reader, line, FIELD_INNER),
                                 .file = text_of(reader, line, FIELD_SOURCE_FILE),
                                 .line = (int32_t)line->numbers[FIELD_SOURCE_LINE],
                                 .singleton = line->numbers[FIELD_SINGLETON]};
    if (detail.name || detail.file || detail.singleton || line->numbers[FIELD_SUPERCLASS])
        return heap_add_detail(reader->builder->heap, &detail);
    return heap_inner_detail(reader->builder->heap, detail.inner);
}

static void add_edges(const struct reader *reader, const struct dump_line *line, uint32_t kind)
{
    struct heap_builder *builder = reader->builder;
    for (guint i = 0; i < line->references->len; i++) {
        uint64_t address = g_array_index(line->references, uint64_t, i);
        if (kind)
            builder_add_root(builder, kind, address);
        else
            builder_add_reference(builder, address);
    }
    for (guint i = 0; i < line->names->len; i++) {
        const struct dump_name *name = &g_array_index(line->names, struct dump_name, i);
        if (name->label)
            (kind ? builder_add_global : builder_add_name)(builder, name->label, name->address);
    }
}

static struct error *take_object(struct reader *reader, const struct dump_line *line, uint32_t type)
{
    const int64_t *numbers = line->numbers;
    struct heap_builder *builder = reader->builder;
    if (numbers[FIELD_ADDRESS] <= 0 || (uint64_t)numbers[FIELD_ADDRESS] > HEAP_MOST_ADDRESS)
        return damaged(reader, "the object has no address");
    struct heap_object object = {.address = (uint64_t)numbers[FIELD_ADDRESS] & HEAP_MOST_ADDRESS,
                                 .type = type % HEAP_TYPE_COUNT,
                                 .shared = numbers[FIELD_SHARED] != 0,
                                 .bytes = (uint64_t)numbers[FIELD_MEMSIZE] & HEAP_MOST_BYTES,
                                 .site = site_of(reader, line) & HEAP_MOST_SITES};
    if (heap_has_length(&object))
        object.length = (uint32_t)MIN(numbers[FIELD_LENGTH], UINT32_MAX);
    else
        object.detail = detail_of(reader, line);
    uint32_t index = builder_add_object(builder, &object, (uint64_t)numbers[FIELD_CLASS]);
    if (numbers[FIELD_SUPERCLASS] && !heap_has_length(&object))
        builder_set_superclass(builder, (uint64_t)numbers[FIELD_SUPERCLASS]);
    add_edges(reader, line, 0);

    /* Ruby freezes the strings that are keys. */
    const char *value = line->strings[FIELD_VALUE]->str;
    if (!reader->version && *value &&
        (type == HEAP_SYMBOL || (type == HEAP_STRING && numbers[FIELD_FROZEN])) &&
        (reader->reading->all_keys || looks_like_name(value)))
        g_hash_table_insert(builder->heap->contents, GUINT_TO_POINTER(index),
                            g_bytes_new(value, strlen(value) + 1));
    return NULL;
}

static struct error *take_root(struct reader *reader, const struct dump_line *line)
{
    if (line->numbers[FIELD_VERSION] > DUMP_VERSION)
        return error_create("%s was written by a newer memprof; read it with that one",
                            reader->path);
    if (line->numbers[FIELD_VERSION]) {
        reader->version = line->numbers[FIELD_VERSION];
        reader->promised = (uint64_t)line->numbers[FIELD_OBJECTS];
        reader->builder->heap->has_names = !line->numbers[FIELD_UNNAMED];
    }
    uint32_t kind = text_of(reader, line, FIELD_ROOT);
    add_edges(reader, line, kind ? kind : heap_intern(reader->builder->heap, "unknown"));
    reader->has_roots = true;
    return NULL;
}

static uint32_t type_named(const char *name)
{
    for (uint32_t type = 1; type < HEAP_TYPE_COUNT; type++) {
        if (heap_type_name(type) && *heap_type_name(type) == *name &&
            g_str_equal(heap_type_name(type), name))
            return type;
    }
    return 0;
}

static struct error *take_line(struct reader *reader)
{
    const struct dump_line *line = NULL;
    const char *problem = line_parse(reader->parser, reader->line, &line);
    g_string_truncate(reader->line, 0);
    if (problem)
        return damaged(reader, problem);
    if (line && !line->strings[FIELD_TYPE]->len)
        return damaged(reader, "the object has no type");
    reader->edges += line ? 1 + line->references->len + line->names->len : 0;
    if (reader->edges > HEAP_MOST_ITEMS / 2)
        return error_create("%s has more objects and references than memprof can hold: over two "
                            "billion",
                            reader->path);
    uint32_t type = line ? type_named(line->strings[FIELD_TYPE]->str) : 0;
    static const char *const not_objects[] = {"SHAPE", "NONE", "ZOMBIE", "MOVED", "UNDEF", NULL};
    if (line && !type && !g_strv_contains(not_objects, line->strings[FIELD_TYPE]->str))
        return damaged(reader, "its type is none of Ruby's");
    if (type == HEAP_ROOT)
        TRY(take_root(reader, line));
    if (type && type != HEAP_ROOT)
        TRY(take_object(reader, line, type));
    else
        g_array_append_val(reader->other_lines, reader->builder->heap->objects->len);
    reader->line_number++;
    return NULL;
}

static struct error *take_block(struct reader *reader, const char *at, const char *end)
{
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        g_string_append_len(reader->line, at, newline - at);
        TRY(take_line(reader));
    }
    g_string_append_len(reader->line, at, end - at);
    /* A file of another kind may have no end of line at all. */
    const char *start = reader->line->str + strspn(reader->line->str, " \t\r");
    if (start < reader->line->str + reader->line->len && *start != '{')
        return damaged(reader, "it is not a JSON object");
    return NULL;
}

static struct error *take_file(struct reader *reader, gzFile file, uint64_t size)
{
    g_autofree char *block = g_malloc(BLOCK_SIZE);
    int length;
    for (bool first = true; (length = gzread(file, block, BLOCK_SIZE)) > 0; first = false) {
        int skipped = first && length >= 3 && memcmp(block, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
        TRY(take_block(reader, block + skipped, block + length));
        if (reader->reading->progress)
            reader->reading->progress("Reading the dump", (uint64_t)gzoffset(file), size);
    }
    int status;
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return error_from_errno("cannot read %s", reader->path);
    return status == Z_OK ? take_line(reader) : damaged(reader, "its gzip data is cut or corrupt");
}

static struct error *read_lines(struct reader *reader)
{
    SCOPED_FD fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    gzFile file = fd < 0 || fstat(fd, &status) != 0 ? NULL : gzdopen(fd, "r");
    if (!file)
        return error_from_errno("cannot open %s", reader->path);
    fd_steal(&fd);
    struct error *error = take_file(reader, file, (uint64_t)status.st_size);
    gzclose(file);
    return error;
}

/* Ruby lists a hash's keys and values by turns, but leaves out those that are not on the heap. */
static void name_keys(struct heap *heap, uint32_t hash, bool all_keys)
{
    const struct heap_object *object = heap_at(heap, hash);
    uint32_t end =
        hash + 1 < heap->objects->len ? object[1].first_reference : heap->references->len;
    if (end - object->first_reference != 2ULL * object->length ||
        (object->length > LARGEST_HASH_OF_NAMES && !all_keys))
        return;
    for (uint32_t i = object->first_reference; i < end; i += 2) {
        const uint32_t *entry = &g_array_index(heap->references, uint32_t, i);
        GBytes *key = g_hash_table_lookup(heap->contents, GUINT_TO_POINTER(entry[0]));
        g_autofree char *label =
            key ? label_of_key(g_bytes_get_data(key, NULL),
                               heap_at(heap, entry[0])->type == HEAP_SYMBOL, true)
                : NULL;
        if (label)
            heap_add_name(heap, hash, (struct heap_name){entry[1], heap_intern(heap, label)});
    }
}

static struct error *check_whole(const struct reader *reader, const struct heap *heap,
                                 const struct build_faults *faults)
{
    uint64_t objects = heap->objects->len - 1;
    uint64_t line = faults->repeated;
    for (guint i = 0; i < reader->other_lines->len; i++)
        line += g_array_index(reader->other_lines, uint32_t, i) <= faults->repeated;
    if (faults->repeated)
        return damaged_at(reader, line, "an earlier line has an object at the same address");
    if (reader->version && objects != reader->promised)
        return damaged_at(reader, reader->line_number - 1,
                          "it ends with another number of objects than its first line gives");
    if (!objects)
        return error_create("%s has no objects; a heap dump comes from `memprof dump` or "
                            "ObjectSpace.dump_all",
                            reader->path);
    if (!reader->has_roots)
        return error_create("%s has no roots, so it cannot say who holds what; make a whole dump, "
                            "without --new or since:",
                            reader->path);
    if (faults->dangling > heap->references->len / 100)
        g_ptr_array_add(reader->reading->warnings,
                        g_strdup_printf("%" PRIu64 " references in %s lead to no object, so it "
                                        "is probably cut short, and the figures too low",
                                        faults->dangling, reader->path));
    return NULL;
}

struct error *dump_read(const char *path, const struct dump_reading *reading, struct heap **result)
{
    SCOPED(heap_builder) builder = heap_builder_create();
    SCOPED(line_parser) parser = line_parser_create(builder->heap);
    g_autoptr(GArray) other_lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    struct reader reader = {.path = path,
                            .reading = reading,
                            .builder = builder,
                            .parser = parser,
                            .line = line,
                            .line_number = 1,
                            .other_lines = other_lines,
                            .sites = sites};
    TRY(read_lines(&reader));
    struct build_faults faults;
    SCOPED(heap) heap = builder_finish(builder, &faults);
    TRY(check_whole(&reader, heap, &faults));
    for (uint32_t i = 1; !reader.version && i < heap->objects->len; i++) {
        if (heap_at(heap, i)->type == HEAP_HASH && i > heap->last_named)
            name_keys(heap, i, reading->all_keys);
    }
    g_hash_table_remove_all(heap->contents);
    heap_seal(heap);
    *result = g_steal_pointer(&heap);
    return NULL;
}
