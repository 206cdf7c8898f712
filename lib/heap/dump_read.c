#include <inttypes.h>
#include <string.h>

#include "base/sentences.h"
#include "base/spill.h"
#include "heap/builder.h"
#include "heap/dump.h"
#include "heap/dump_input.h"
#include "heap/dump_line.h"
#include "heap/dump_repair.h"
#include "heap/labels.h"
#include "heap/unrooted.h"

#define BLOCK_SIZE (1U << 18)
#define MAX_LINES_JOINED 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    const char *path;
    const struct dump_reading *reading;
    struct heap_builder *builder;
    struct line_parser *parser;
    GString *line; /* so far */
    uint64_t line_number;
    /* Lines that were not valid, but may yet prove to be the start of one that is. */
    GString *held;
    uint32_t lines_held;
    const char *problem; /* of the first of them */
    bool is_cut;
    GArray *other_lines; /* uint32_t: for each line with no object, how many came before it */
    GHashTable *sites;
    struct digest_key key;
    int64_t version; /* 0 in Ruby's own dumps */
    uint64_t promised;
    uint64_t edges;
    bool has_roots;
    bool lists_finalizers;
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
    if (!numbers[FIELD_ADDRESS])
        return damaged(reader, "the object has no address");
    if ((uint64_t)numbers[FIELD_ADDRESS] > HEAP_MAX_ADDRESS)
        return damaged(reader, "the object's address has more than 48 bits");
    struct heap_object object = {.address = (uint64_t)numbers[FIELD_ADDRESS] & HEAP_MAX_ADDRESS,
                                 .type = type % HEAP_TYPE_COUNT,
                                 .shared = numbers[FIELD_SHARED] != 0,
                                 .bytes = MIN((uint64_t)numbers[FIELD_MEMSIZE], HEAP_MAX_BYTES) &
                                          HEAP_MAX_BYTES,
                                 .site = site_of(reader, line) & HEAP_MAX_SITES};
    if (heap_has_length(&object))
        object.length = (uint32_t)MIN(numbers[FIELD_LENGTH], UINT32_MAX);
    else
        object.detail = detail_of(reader, line);
    uint32_t index = builder_add_object(builder, &object, (uint64_t)numbers[FIELD_CLASS]);
    if (numbers[FIELD_SUPERCLASS] && !heap_has_length(&object))
        builder_set_superclass(builder, (uint64_t)numbers[FIELD_SUPERCLASS]);
    add_edges(reader, line, 0);

    const char *value = line->strings[FIELD_VALUE]->str;
    size_t length = line->strings[FIELD_VALUE]->len;
    if (reader->reading->digests && type == HEAP_STRING && length)
        list_push(&builder->heap->digests,
                  (struct heap_digest){digest_of_bytes(&reader->key, 0, value, length), index});
    /* Ruby freezes the strings that are keys. */
    uint32_t key_length = (uint32_t)MIN(length, MAX_DUMP_NAME_LENGTH);
    if (!reader->version && *value &&
        (type == HEAP_SYMBOL || (type == HEAP_STRING && numbers[FIELD_FROZEN])) &&
        (reader->reading->all_keys || looks_like_name(value)))
        g_strlcpy(heap_add_contents(builder->heap, index, key_length), value, key_length + 1ULL);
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
    /* Ruby 3.4 stopped listing both. Before it, the first is absent if there is no finalizer. */
    reader->lists_finalizers |= g_str_equal(line->strings[FIELD_ROOT]->str, "finalizers") ||
                                g_str_equal(line->strings[FIELD_ROOT]->str, "global_list");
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

/* `line` is NULL for a blank one. */
static struct error *take_line(struct reader *reader, const struct dump_line *line)
{
    if (line && !line->strings[FIELD_TYPE]->len)
        return damaged(reader, "the object has no type");
    reader->edges += line ? 1 + line->references->len + line->names->len : 0;
    if (reader->edges > HEAP_MAX_ITEMS / 2)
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
        g_array_append_val(reader->other_lines, reader->builder->heap->objects.count);
    reader->line_number++;
    return NULL;
}

static const char *parse_or_repair(const struct reader *reader, const GString *text,
                                   const struct dump_line **line)
{
    const char *problem = line_parse(reader->parser, text, line);
    g_autoptr(GString) escaped = problem && !reader->version ? dump_line_escaped(text) : NULL;
    const char *remaining = escaped ? line_parse(reader->parser, escaped, line) : problem;
    return !remaining || remaining == line_is_cut ? remaining : problem;
}

/* Ruby does not escape a line feed in a path either, so one object can take several lines. */
static struct error *take_text(struct reader *reader)
{
    GString *text = reader->line;
    if (reader->problem) {
        if (reader->lines_held == MAX_LINES_JOINED || g_str_has_prefix(text->str, "{\""))
            return damaged(reader, reader->problem);
        text = g_string_append_len(g_string_append_c(reader->held, '\n'), text->str,
                                   (gssize)text->len);
    }
    const struct dump_line *line = NULL;
    const char *problem = parse_or_repair(reader, text, &line);
    if (problem && !reader->problem) {
        g_string_append_len(g_string_truncate(reader->held, 0), text->str, (gssize)text->len);
        reader->problem = problem;
    }
    g_string_truncate(reader->line, 0);
    if (problem) {
        reader->lines_held++;
        return NULL;
    }
    TRY(take_line(reader, line));
    for (reader->problem = NULL; reader->lines_held; reader->lines_held--)
        TRY(take_line(reader, NULL));
    return NULL;
}

static struct error *take_block(struct reader *reader, const char *at, const char *end)
{
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        g_string_append_len(reader->line, at, newline - at);
        TRY(take_text(reader));
    }
    g_string_append_len(reader->line, at, end - at);
    /* A file of another kind may have no end of line at all. */
    const char *start = reader->line->str + strspn(reader->line->str, " \t\r");
    bool may_go_on = reader->problem && reader->line->len < BLOCK_SIZE;
    if (start < reader->line->str + reader->line->len && *start != '{' && !may_go_on)
        return damaged(reader, reader->problem ? reader->problem : "it is not a JSON object");
    return NULL;
}

static struct error *take_end(struct reader *reader)
{
    if (reader->line->len)
        TRY(take_text(reader));
    if (reader->problem && (reader->problem != line_is_cut || reader->line_number == 1))
        return damaged(reader, reader->problem);
    reader->is_cut |= reader->problem != NULL;
    return NULL;
}

static struct error *read_lines(struct reader *reader, struct dump_input *input)
{
    g_autofree char *block = g_malloc(BLOCK_SIZE);
    size_t length = BLOCK_SIZE;
    for (bool first = true; length == BLOCK_SIZE; first = false) {
        TRY(dump_input_read(input, block, BLOCK_SIZE, &length));
        int skipped = first && length >= 3 && memcmp(block, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
        TRY(take_block(reader, block + skipped, block + length));
        TRY(spill_check(0));
        if (reader->reading->progress)
            reader->reading->progress("Reading the dump", input->consumed, input->size);
    }
    reader->is_cut = input->is_cut;
    return take_end(reader);
}

/* Ruby lists a hash's keys and values by turns, but leaves out those that are not on the heap. */
static void name_keys(struct heap *heap, uint32_t hash, bool all_keys)
{
    const struct heap_object *object = heap_at(heap, hash);
    uint32_t end = object->first_reference + heap_count_references_so_far(heap, hash);
    if (end - object->first_reference != 2ULL * object->length ||
        (object->length > MAX_HASH_OF_NAMES && !all_keys))
        return;
    for (uint32_t i = object->first_reference; i < end; i += 2) {
        const uint32_t *entry = &heap->references.at[i];
        const struct heap_contents *key = heap_contents(heap, entry[0]);
        g_autofree char *label =
            key ? label_of_key(key->bytes, heap_at(heap, entry[0])->type == HEAP_SYMBOL, true)
                : NULL;
        if (label)
            heap_add_name(heap, hash, (struct heap_name){entry[1], heap_intern(heap, label)});
    }
}

static struct error *check_whole(const struct reader *reader, const struct heap *heap,
                                 const struct build_faults *faults)
{
    uint64_t objects = heap->objects.count - 1;
    uint64_t line = faults->repeated;
    for (guint i = 0; i < reader->other_lines->len; i++)
        line += g_array_index(reader->other_lines, uint32_t, i) <= faults->repeated;
    if (faults->repeated)
        return damaged_at(reader, line, "an earlier line has an object at the same address");
    if (reader->version && objects > reader->promised)
        return damaged_at(reader, reader->line_number - 1,
                          "it ends with more objects than its first line gives");
    if (!objects && (reader->is_cut || reader->promised))
        return error_create("%s is cut short before its first object; make or copy it again",
                            reader->path);
    if (!objects)
        return error_create("%s has no objects; a heap dump comes from `memprof dump` or "
                            "ObjectSpace.dump_all",
                            reader->path);
    if (!reader->has_roots)
        return error_create("%s has no roots, so it cannot say who holds what; make a whole dump, "
                            "without --new or since:",
                            reader->path);
    return NULL;
}

/*
 * Ruby's dumps have no mark at their end. But the roots come first, so if a cut has lost any live
 * object, some reference before the cut leads nowhere.
 */
static char *describe_cut(const struct reader *reader, uint64_t objects, uint64_t dangling)
{
    if (objects < reader->promised)
        return g_strdup_printf("%s is cut short: it has %" PRIu64 " of its %" PRIu64 " objects",
                               reader->path, objects, reader->promised);
    if (reader->is_cut)
        return g_strdup_printf("%s is cut short after line %" PRIu64, reader->path,
                               reader->line_number - 1);
    if (!dangling)
        return NULL;
    return g_strdup_printf("%s is cut short, or other threads ran while it was written: %" PRIu64
                           " of its references lead to no object",
                           reader->path, dangling);
}

struct error *dump_read(const char *path, const struct dump_reading *reading, struct heap **result)
{
    SCOPED(heap_builder) builder = heap_builder_create();
    SCOPED(line_parser) parser = line_parser_create(builder->heap);
    g_autoptr(GArray) other_lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) held = g_string_new(NULL);
    SCOPED(dump_input) input = NULL;
    TRY(dump_input_open(path, &input));
    heap_plan_memory(input->size, 0);
    struct reader reader = {.path = input->name,
                            .reading = reading,
                            .builder = builder,
                            .parser = parser,
                            .line = line,
                            .line_number = 1,
                            .held = held,
                            .other_lines = other_lines,
                            .key = heap_digest_key(),
                            .sites = sites};
    TRY(read_lines(&reader, input));
    struct build_faults faults;
    SCOPED(heap) heap = builder_finish(builder, &faults);
    TRY(check_whole(&reader, heap, &faults));
    g_autofree char *cut = describe_cut(&reader, heap->objects.count - 1, faults.dangling);
    if (cut)
        sentences_add(
            reading->warnings,
            "%s. What it lacks is left out of its figures, and seems new beside a later dump", cut);
    if (!reader.version && !reader.lists_finalizers)
        unrooted_infer_finalizers(heap);
    for (uint32_t i = 1; !reader.version && i < heap->objects.count; i++) {
        if (heap_at(heap, i)->type == HEAP_HASH && i > heap->last_named)
            name_keys(heap, i, reading->all_keys);
    }
    heap->contents.count = 0;
    TRY(heap_check_memory(heap));
    heap_seal(heap);
    *result = g_steal_pointer(&heap);
    return NULL;
}
