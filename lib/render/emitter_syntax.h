/* What YAML and JSON each provide to emitter.c. All text is valid UTF-8 by now. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum container {
    CONTAINER_MAP,
    CONTAINER_ROW,
    CONTAINER_LIST,
};

enum scalar {
    SCALAR_KEY,
    SCALAR_STRING,
    SCALAR_LITERAL, /* a number, true, false or null */
};

/* The functions that return bool give false if the document cannot go on. */
struct syntax {
    const char *name;
    void *(*create)(FILE *out);
    bool (*finish)(void *writer); /* and destroy */
    bool (*begin)(void *writer, enum container container);
    bool (*end)(void *writer, enum container container);
    bool (*scalar)(void *writer, enum scalar kind, const char *text);
    /* Adds a row in this syntax to the open list. Here false only means "not in this place". */
    bool (*paste_row)(void *writer, const char *text, size_t size);
};

extern const struct syntax yaml_syntax, json_syntax;
