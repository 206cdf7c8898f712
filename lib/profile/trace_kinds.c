#include "profile/trace_kinds.h"

#include "profile/trace_remarks.h"

/* The first that matches is used. A tracer's main table has the empty name. */
static const struct trace_kind kinds[] = {
    {"gc", "", .heading = "command", .nullable_time = "time"},
    /* Nothing is requested of close() or free(), and connect() moves no bytes at all. */
    {"fd", "", .heading = "function", .optional_columns = {"requested", "actual"}},
    {"malloc", "", .heading = "function", .optional_columns = {"requested"}},
    {"requests", "", .heading = "endpoint", .label_key = "endpoint"},
    {"requests", "time", .heading = "endpoint", .label_key = "endpoint"},
    {NULL, "", .heading = "command"},
    {NULL, "files", .heading = "file or peer", .label_key = "file"},
    {NULL, "sites", .heading = "site", .label_key = "file", .rows_are_sites = true},
    {NULL, "types", .heading = "type"},
    {NULL, "statements", ROLE_ACTIVITY, .heading = "sql", .label_key = "sql"},
    {NULL, TRACE_WARNINGS, .role = ROLE_WARNINGS},
    {NULL, TRACE_NOTES, .role = ROLE_NOTES},
    {NULL, TRACE_IF_IDLE, .role = ROLE_NOTES},
    {NULL, TRACE_INCOMPLETE, .role = ROLE_INCOMPLETE},
    {NULL, NULL, .heading = "name", .label_key = "name"},
};

static bool matches(const char *wanted, const char *name)
{
    return !wanted || g_str_equal(wanted, name);
}

const struct trace_kind *trace_kind_of(const char *tracer, const char *name)
{
    const struct trace_kind *kind = kinds;
    while (!matches(kind->tracer, tracer) || !matches(kind->name, name))
        kind++;
    return kind;
}
