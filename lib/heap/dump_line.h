/* Parses the lines of a dump, and keeps the members that memprof knows. */
#pragma once

#include "heap/graph.h"

/* Names, paths and keys are cut to this length, which bounds the size of a label. */
#define MAX_DUMP_NAME_LENGTH 4096

enum dump_field {
    FIELD_OTHER,
    /* Strings. */
    FIELD_TYPE,
    FIELD_ROOT,
    FIELD_NAME,
    FIELD_INNER,
    FIELD_FILE,
    FIELD_SOURCE_FILE,
    FIELD_VALUE,
    /* Addresses. */
    FIELD_ADDRESS,
    FIELD_CLASS,
    FIELD_SUPERCLASS,
    /* Numbers. */
    FIELD_MEMSIZE,
    FIELD_LENGTH,
    FIELD_LINE,
    FIELD_SOURCE_LINE,
    FIELD_VERSION,
    FIELD_OBJECTS,
    /* Flags. */
    FIELD_FROZEN,
    FIELD_SHARED,
    FIELD_SINGLETON,
    FIELD_UNNAMED,
    FIELD_REFERENCES,
    FIELD_NAMES,
    FIELD_COUNT,
};

#define FIELD_STRING_COUNT FIELD_ADDRESS

struct dump_name {
    uint32_t label;
    uint64_t address;
};

/* What is absent is empty or 0. */
struct dump_line {
    GString *strings[FIELD_STRING_COUNT];
    int64_t numbers[FIELD_COUNT];
    GArray *references; /* uint64_t */
    GArray *names;      /* struct dump_name */
};

struct line_parser;

/* Labels are interned in `heap`. */
struct line_parser *line_parser_create(struct heap *heap);
void line_parser_destroy(struct line_parser *parser);
DEFINE_SCOPED(line_parser)

/* The problem of a line that is valid as far as it goes. */
extern const char line_is_cut[];

/*
 * Returns what is wrong with the text, or NULL. Gives NULL for a blank line, and otherwise one that
 * is valid until the next call.
 */
const char *line_parse(struct line_parser *parser, const GString *text,
                       const struct dump_line **line);

/* Appends the text as a JSON string. */
void dump_append_quoted(GString *out, const char *text, size_t length);
