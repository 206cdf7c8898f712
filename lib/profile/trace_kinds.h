/*
 * What each of the tracers' tables is, beyond its columns. A profile saves only a table's names, so
 * its kind is looked up by those when it is made or loaded, and reports ask the kind.
 */
#pragma once

#include <stdbool.h>

enum trace_role {
    ROLE_FIGURES,
    ROLE_ACTIVITY, /* figures too; if it has no rows, its tracer counted nothing */
    ROLE_WARNINGS, /* this and the rest are in profile/trace_remarks.h */
    ROLE_NOTES,
    ROLE_INCOMPLETE,
};

struct trace_kind {
    const char *tracer; /* NULL for any */
    const char *name;   /* NULL for any */
    enum trace_role role;
    const char *heading; /* of the labels, for people */
    /* The label's key in YAML and JSON. With NULL the labels are fixed names, used as keys. */
    const char *label_key;
    bool rows_are_sites; /* so each has a `file` and a `line` */
    /* Columns that mean nothing for some rows: see trace_column_applies(). */
    const char *optional_columns[2];
    /* A time that some Rubies cannot measure. YAML and JSON have null if its column is missing. */
    const char *nullable_time;
};

/* Never NULL: a table from a newer memprof gets a general kind. */
const struct trace_kind *trace_kind_of(const char *tracer, const char *name);
