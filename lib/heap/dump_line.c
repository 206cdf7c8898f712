#include "heap/dump_line.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#define MAX_NUMBER ((1ULL << 48) - 1)

const char line_is_cut[] = "it is cut short";

struct line_parser {
    yajl_handle json;
    struct heap *heap;
    struct dump_line line;
    enum dump_field field;
    uint32_t label;
    uint32_t depth;
    uint32_t objects_begun; /* on this line */
    const char *problem;
};

static enum dump_field field_named(const unsigned char *key, size_t length)
{
#define KEY(name, field)                                                                           \
    {                                                                                              \
        name, sizeof(name) - 1, FIELD_##field                                                      \
    }
    static const struct {
        const char *name;
        size_t length;
        enum dump_field field;
    } known[] = {KEY("address", ADDRESS),
                 KEY("type", TYPE),
                 KEY("class", CLASS),
                 KEY("memsize", MEMSIZE),
                 KEY("references", REFERENCES),
                 KEY("frozen", FROZEN),
                 KEY("bytesize", LENGTH),
                 KEY("length", LENGTH),
                 KEY("size", LENGTH),
                 KEY("value", VALUE),
                 KEY("file", FILE),
                 KEY("line", LINE),
                 KEY("names", NAMES),
                 KEY("imemo_type", INNER),
                 KEY("struct", INNER),
                 KEY("node_type", INNER),
                 KEY("name", NAME),
                 KEY("shared", SHARED),
                 KEY("superclass", SUPERCLASS),
                 KEY("singleton", SINGLETON),
                 KEY("source_file", SOURCE_FILE),
                 KEY("source_line", SOURCE_LINE),
                 KEY("root", ROOT),
                 KEY("memprof", VERSION),
                 KEY("objects", OBJECTS),
                 KEY("unnamed", UNNAMED)};
#undef KEY
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (known[i].length == length && memcmp(known[i].name, key, length) == 0)
            return known[i].field;
    }
    return FIELD_OTHER;
}

static int fail(struct line_parser *parser, const char *problem)
{
    parser->problem = problem;
    return false;
}

/* For a value of a sort that its member cannot have. Members that are not known may be anything. */
static int pass_over(void *context)
{
    struct line_parser *parser = context;
    if (parser->depth == 0)
        return fail(parser, "it is not a JSON object");
    return parser->field == FIELD_OTHER || parser->field == FIELD_VALUE ||
           fail(parser, "a member has the wrong sort of value");
}

static int on_null(void *context)
{
    return ((struct line_parser *)context)->depth == 1 || pass_over(context);
}

static int on_boolean(void *context, int value)
{
    struct line_parser *parser = context;
    if (parser->depth != 1 || parser->field < FIELD_FROZEN || parser->field > FIELD_UNNAMED)
        return pass_over(parser);
    parser->line.numbers[parser->field] = value;
    return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
    struct line_parser *parser = context;
    if (parser->depth != 1 || parser->field < FIELD_MEMSIZE || parser->field > FIELD_OBJECTS)
        return pass_over(parser);
    bool is_line = parser->field == FIELD_LINE || parser->field == FIELD_SOURCE_LINE;
    bool negative = is_line && digits[0] == '-';
    uint64_t value = 0;
    for (size_t i = negative; i < length; i++) {
        value = value * 10 + (uint64_t)(digits[i] - '0');
        /* Ruby writes a negative line as a huge one. */
        if (!g_ascii_isdigit(digits[i]) || (!is_line && value > MAX_NUMBER))
            return fail(parser, "a number is out of range, or is not an integer");
    }
    parser->line.numbers[parser->field] =
        is_line ? (int32_t)(uint32_t)(negative ? -value : value) : (int64_t)value;
    return true;
}

static bool parse_address(const unsigned char *text, size_t length, uint64_t *address)
{
    *address = 0;
    if (length < 3 || length > 18 || text[0] != '0' || text[1] != 'x')
        return false;
    for (size_t i = 2; i < length; i++) {
        if (!g_ascii_isxdigit(text[i]))
            return false;
        *address = *address << 4 | (uint64_t)g_ascii_xdigit_value((char)text[i]);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct line_parser *parser = context;
    struct dump_line *line = &parser->line;
    enum dump_field field = parser->field;
    if (parser->depth == 1 && field > FIELD_OTHER && field < FIELD_STRING_COUNT) {
        /* A value stays whole, or Strings that only start alike would count as duplicates. */
        size_t kept = field == FIELD_VALUE ? length : MIN(length, MAX_DUMP_NAME_LENGTH);
        g_string_truncate(line->strings[field], 0);
        g_string_append_len(line->strings[field], (const char *)text, (gssize)kept);
        return true;
    }
    bool is_edge = parser->depth == 2 && field >= FIELD_REFERENCES;
    if (!is_edge && (parser->depth != 1 || field < FIELD_ADDRESS || field > FIELD_SUPERCLASS))
        return pass_over(parser);
    struct dump_name name = {parser->label, 0};
    if (!parse_address(text, length, &name.address))
        return fail(parser, "an address is not a hexadecimal number");
    if (field == FIELD_REFERENCES)
        g_array_append_val(line->references, name.address);
    else if (field == FIELD_NAMES)
        g_array_append_val(line->names, name);
    else
        line->numbers[field] = (int64_t)name.address;
    return true;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct line_parser *parser = context;
    if (parser->depth == 1) {
        parser->field = field_named(key, length);
    } else if (parser->field == FIELD_NAMES) {
        g_autofree char *label = g_strndup((const char *)key, MIN(length, MAX_DUMP_NAME_LENGTH));
        parser->label = heap_intern(parser->heap, label);
    }
    return true;
}

static void clear_line(struct dump_line *line)
{
    for (int i = 0; i < FIELD_STRING_COUNT; i++)
        g_string_truncate(line->strings[i], 0);
    memset(line->numbers, 0, sizeof(line->numbers));
    line->references->len = 0;
    line->names->len = 0;
}

static int on_map(void *context)
{
    struct line_parser *parser = context;
    if (parser->depth == 0 && parser->objects_begun++)
        return fail(parser, "it has more than one JSON object, with no line feed between");
    if (parser->depth == 0)
        clear_line(&parser->line);
    else if ((parser->depth != 1 || parser->field != FIELD_NAMES) && !pass_over(parser))
        return false;
    parser->depth++;
    return true;
}

static int on_list(void *context)
{
    struct line_parser *parser = context;
    if ((parser->depth != 1 || parser->field != FIELD_REFERENCES) && !pass_over(parser))
        return false;
    parser->depth++;
    return true;
}

static int on_end(void *context)
{
    ((struct line_parser *)context)->depth--;
    return true;
}

static void start_json(struct line_parser *parser)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,   NULL,
                                             on_number, on_string,  on_map, on_key,
                                             on_end,    on_list,    on_end};
    parser->depth = 0;
    parser->problem = NULL;
    parser->json = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->json, yajl_allow_multiple_values, 1);
    /* Ruby writes names and paths in whatever encoding they have. */
    yajl_config(parser->json, yajl_dont_validate_strings, 1);
}

struct line_parser *line_parser_create(struct heap *heap)
{
    struct line_parser *parser = g_new0(struct line_parser, 1);
    parser->heap = heap;
    start_json(parser);
    for (int i = 0; i < FIELD_STRING_COUNT; i++)
        parser->line.strings[i] = g_string_new(NULL);
    parser->line.references = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    parser->line.names = g_array_new(FALSE, FALSE, sizeof(struct dump_name));
    return parser;
}

void line_parser_destroy(struct line_parser *parser)
{
    yajl_free(parser->json);
    for (int i = 0; i < FIELD_STRING_COUNT; i++)
        g_string_free(parser->line.strings[i], TRUE);
    g_array_unref(parser->line.references);
    g_array_unref(parser->line.names);
    g_free(parser);
}

static bool feed(struct line_parser *parser, const char *bytes, size_t size)
{
    return yajl_parse(parser->json, (const unsigned char *)bytes, size) == yajl_status_ok;
}

const char *line_parse(struct line_parser *parser, const GString *text,
                       const struct dump_line **line)
{
    parser->objects_begun = 0;
    bool is_valid = feed(parser, text->str, text->len);
    bool is_cut = is_valid && parser->depth;
    /* The line feed ends a number or a word that stands alone. */
    if (is_valid && !is_cut && feed(parser, "\n", 1)) {
        *line = parser->objects_begun ? &parser->line : NULL;
        return NULL;
    }
    const char *problem = parser->problem ? parser->problem : "it is not valid JSON";
    yajl_free(parser->json);
    start_json(parser);
    return is_cut ? line_is_cut : problem;
}

void dump_append_quoted(GString *out, const char *text, size_t length)
{
    g_string_append_c(out, '"');
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte == '"' || byte == '\\')
            g_string_append_c(out, '\\');
        if (byte < ' ' || byte == 0x7f)
            g_string_append_printf(out, "\\u%04x", byte);
        else
            g_string_append_c(out, (char)byte);
    }
    g_string_append_c(out, '"');
}
