/* memcached and Redis, which differ only in the agent. */
#include <string.h>

#include "tracers/tracer.h"

#define LIBMEMCACHED_PREFIX "memcached_"

static const struct tally_column columns[] = {
    {"calls", TRACE_COUNT, TALLY_CALLS},
    {"time", TRACE_NANOSECONDS, TALLY_TIME},
    {"responses.success", TRACE_COUNT, TALLY_SUCCESS},
    {"responses.notfound", TRACE_COUNT, TALLY_NOT_FOUND},
    {"responses.exists", TRACE_COUNT, TALLY_EXISTS},
    {"responses.notstored", TRACE_COUNT, TALLY_NOT_STORED},
    {"responses.error", TRACE_COUNT, TALLY_ERROR},
    {0}};

/* memcached_increment_by_key() sends incr. */
static char *command_name(const char *label)
{
    if (!g_str_has_prefix(label, LIBMEMCACHED_PREFIX))
        return g_strdup(label);
    const char *verb = label + strlen(LIBMEMCACHED_PREFIX);
    return g_strndup(verb, strstr(verb, "crement") ? strlen("incr") : strcspn(verb, "_"));
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    bool is_redis = tracer->bit == TRACER_REDIS;
    tallies_dump(data, is_redis ? TALLIES_REDIS : TALLIES_MEMCACHE, columns,
                 is_redis ? NULL : command_name, traces_table(traces, tracer->name, ""));
}

const struct tracer memcache_tracer = {
    .name = "memcache", .bit = TRACER_MEMCACHE, .dump = dump, .library = "libc"};
const struct tracer redis_tracer = {
    .name = "redis", .bit = TRACER_REDIS, .dump = dump, .library = "libc"};
