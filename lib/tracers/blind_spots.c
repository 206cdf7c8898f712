#include "tracers/blind_spots.h"

#include <string.h>

#include "base/log.h"
#include "process/mappings.h"

#define MAX_ADDRESSES_NAMED 3

static const struct {
    uint32_t found;
    uint32_t tracers;
    const char *reason;
} causes[] = {
    {BLIND_TRILOGY, TRACER_MYSQL,
     "queries through trilogy are not counted, since it uses no client library that memprof knows"},
    {BLIND_PASSENGER, TRACER_REQUESTS,
     "requests from Passenger are not counted, since it passes them on in a protocol of its own; "
     "`memprof report --by entry` still shows the memory of each Rails action"},
    {BLIND_HTTP2, TRACER_REQUESTS,
     "requests in HTTP/2 are not counted, since it reads only HTTP/1"},
    {BLIND_IO_URING, TRACERS_OF_SOCKETS,
     "what the process reads and writes through io_uring is not counted, since that passes no "
     "function of libc"},
};

void blind_spots_look(const struct traced *traced, struct trace_readings *readings)
{
    g_autoptr(GArray) maps = NULL;
    if (!(readings->on & TRACERS_OF_SOCKETS) || readings->blind_spots & BLIND_IO_URING ||
        !log_if_error(maps_read(traced->process, &maps), "looking for io_uring"))
        return;
    for (guint i = 0; i < maps->len; i++) {
        if (g_str_equal(g_array_index(maps, struct mapping, i).path, "anon_inode:[io_uring]"))
            readings->blind_spots |= BLIND_IO_URING;
    }
}

/* What is missing from one tracer's tables: all kinds of figure, or one column. */
struct gap {
    struct traces *traces;
    const char *tracer;
    const char *column;
};

static G_GNUC_PRINTF(2, 3) void explain(const struct gap *gap, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    traces_remark(gap->traces, gap->tracer, TRACE_WARNINGS, reason);
    traces_remark(gap->traces, gap->tracer, TRACE_INCOMPLETE, gap->column);
}

static void explain_linked_in(const struct gap *gap, const struct tracer *source,
                              const struct trace_header *header)
{
    uint32_t either = BLIND_UNNAMED(source->bit) | BLIND_UNPATCHED(source->bit);
    bool was_at_attach = header->outside.blind_spots & either;
    uint32_t found = (was_at_attach ? header->outside.blind_spots : header->blind_spots) & either;
    if (!found)
        return;
    const char *obstacle = !(found & BLIND_UNNAMED(source->bit))
                               ? "not all calls to it can be hooked"
                           : was_at_attach ? "its symbols are stripped"
                                           : "it exports no symbols";
    explain(gap, "queries are not counted where an extension has %s linked in, since %s%s",
            source->library, obstacle,
            was_at_attach ? "; build that gem with the system's shared library"
                          : "; it was loaded after the attach, so attaching later may help");
}

/* What keeps the calls that `source` counts from the gap's tracer, which may be another. */
static void explain_calls(const struct gap *gap, const struct tracer *source,
                          const struct trace_header *header)
{
    if ((header->outside.missed | header->missed) & source->bit)
        explain(gap, "some %s are not counted, since a library's imports could not be hooked",
                source->bit & TRACERS_OF_SQL ? "queries" : "calls");
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if ((header->outside.blind_spots | header->blind_spots) & causes[i].found &&
            source->bit & causes[i].tracers)
            explain(gap, "%s", causes[i].reason);
    }
    if (source->bit & TRACERS_OF_SQL)
        explain_linked_in(gap, source, header);
}

static bool has_port(const char *address, const char *const *ports)
{
    const char *colon = strrchr(address, ':');
    return colon && g_strv_contains(ports, colon + 1);
}

static void list_address(GString *list, int *count, const char *address)
{
    if (++*count <= MAX_ADDRESSES_NAMED)
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", address);
    else if (*count == MAX_ADDRESSES_NAMED + 1)
        g_string_append(list, " and others");
}

/* Only its port can tell what is behind a TLS connection. */
static void explain_tls(const struct gap *gap, const struct tracer *tracer,
                        const struct trace_data *data)
{
    static const char *const redis[] = {"6379", "6380", NULL};
    static const char *const memcached[] = {"11211", "11212", NULL};
    static const char *const no_cache[] = {"25", "443", "465", "587", "3306", "5432", "8443", NULL};
    static const struct tally_column columns[] = {{"calls", TRACE_COUNT, TALLY_CALLS}, {0}};
    SCOPED(traces) scratch = traces_create();
    struct trace_table *table = traces_table(scratch, "", "");
    tallies_dump(data, TALLIES_TLS, columns, fd_label_text, table);
    g_autoptr(GPtrArray) rows = trace_table_sorted(table, 0);

    bool is_server = tracer->bit == TRACER_REQUESTS, is_redis = tracer->bit == TRACER_REDIS;
    g_autoptr(GString) certain = g_string_new(NULL);
    g_autoptr(GString) possible = g_string_new(NULL);
    int certain_count = 0, possible_count = 0;
    for (guint i = 0; i < rows->len; i++) {
        const char *address = ((const struct trace_row *)rows->pdata[i])->label;
        if (g_str_has_prefix(address, FD_CLIENTS_OF) != is_server)
            continue;
        if (is_server || has_port(address, is_redis ? redis : memcached))
            list_address(certain, &certain_count, address);
        else if (!has_port(address, no_cache) && !has_port(address, is_redis ? memcached : redis))
            list_address(possible, &possible_count, address);
    }
    if (certain_count && is_server)
        explain(gap,
                "requests from %s are not counted, since they come over TLS; they would be if a "
                "proxy in front of the server ended it",
                certain->str);
    else if (certain_count)
        explain(gap, "commands to %s are not counted, since they go over TLS", certain->str);
    g_autofree char *note = g_strdup_printf(
        "the process talks over TLS to %s, so if that is %s, its commands are not counted",
        possible->str, is_redis ? "Redis" : "memcached");
    if (possible_count)
        traces_remark(gap->traces, gap->tracer, TRACE_NOTES, note);
}

static void explain_idleness(const struct tracer *tracer, const struct trace_header *header,
                             struct traces *traces)
{
    bool is_hooked = (header->outside.hooked | header->hooked) & tracer->bit;
    g_autofree char *note =
        is_hooked ? g_strdup("memprof found nothing that hides calls from this tracer, so most "
                             "likely none was made")
                  : g_strdup_printf("no module has %s linked in or imports it, so only calls "
                                    "through FFI or a client in pure Ruby would go unseen",
                                    tracer->library);
    traces_remark(traces, tracer->name, TRACE_IF_IDLE, note);
}

void blind_spots_explain(const struct tracer *tracer, const struct trace_data *data,
                         struct traces *traces)
{
    static const struct tracer *const databases[] = {&mysql_tracer, &postgres_tracer,
                                                     &sqlite_tracer};
    struct gap gap = {traces, tracer->name, TRACE_WHOLE_TRACER};
    explain_calls(&gap, tracer, &data->header);
    if (tracer->bit & TRACERS_OF_SOCKETS & ~TRACER_FD)
        explain_tls(&gap, tracer, data);
    gap.column = "queries";
    for (size_t i = 0; tracer->bit == TRACER_REQUESTS && i < G_N_ELEMENTS(databases); i++)
        explain_calls(&gap, databases[i], &data->header);
    if (tracer->library && tracer_counted_nothing(traces, traces_find(traces, tracer->name, "")))
        explain_idleness(tracer, &data->header, traces);
}
