#include "cli/attach_options.h"

#include "abi/geometry.h"
#include "cli/options.h"
#include "tracers/tracers.h"

#define DEFAULT_STACKS 256
#define MAX_INTERVAL 1000000000

static const char *const stack_words[] = {"all", "off", NULL};
static const char *const trace_words[] = {"all",    "none",     "gc",       "resources", "fd",
                                          "malloc", "mysql",    "postgres", "sqlite",    "memcache",
                                          "redis",  "requests", NULL};

const struct command_option recording_option_group[] = {
    {.name = "sample",
     .value = "N",
     .help = "record one allocation in N, at random; counts become estimates"},
    {.name = "stacks",
     .value = "N|all|off",
     .help = "take the full stack of one allocation in N (default 256, and 1024 after the first "
             "1024 stacks; with --sample, of every sample)",
     .choices = stack_words},
    {.name = "children",
     .help = "also record forked children, present and future; with run, also the Rubies that the "
             "command starts"},
    {.name = "max-memory",
     .value = "SIZE",
     .help = "the most that memprof adds to a process (default 256M)"},
    {0},
};

const struct command_option attach_options[] = {
    {.group = recording_option_group},
    {.name = "trace",
     .value = "LIST",
     .help = "all, none, or some of gc, resources, fd, malloc, mysql, postgres, sqlite, memcache, "
             "redis and requests (default gc,resources)",
     .completion = COMPLETE_LIST,
     .choices = trace_words},
    {.name = "native", .help = "sample malloc and mmap, with stacks of C and Ruby frames"},
    {.name = "native-interval",
     .value = "SIZE",
     .help = "with --native, one sample in this many bytes (default: 16K at first, growing to 512K "
             "in a busy process)"},
    {.name = "duration", .value = "T", .help = "detach after T: 30s, 5m, 1h"},
    OPTION_OUTPUT("save the profile here, not in the state folder"),
    {.group = override_options},
    {0},
};

static struct error *parse_stacks(const struct invocation *invocation, uint64_t *stacks)
{
    const char *value = option_text(invocation, "stacks");
    if (g_strcmp0(value, "all") == 0)
        *stacks = 1;
    else if (g_strcmp0(value, "off") == 0)
        *stacks = 0;
    else if (!succeeded(option_count(invocation, "stacks", MAX_INTERVAL, stacks)))
        return error_of_kind(ERROR_USAGE,
                             "--stacks takes all, off or a whole number from 1 to %d, not '%s'",
                             MAX_INTERVAL, value);
    return NULL;
}

static struct error *parse_native(const struct invocation *invocation,
                                  struct recording_options *options)
{
    const char *given = option_text(invocation, "native-interval");
    if (!option_text(invocation, "native"))
        return given ? error_of_kind(ERROR_USAGE, "--native-interval needs --native") : NULL;
    uint64_t interval = 0;
    TRY(option_size(invocation, "native-interval", &interval));
    if (given && (interval == 0 || interval > NATIVE_MAX_INTERVAL))
        return error_of_kind(ERROR_USAGE, "--native-interval takes a size from 1 to 1G, not '%s'",
                             given);
    if (options->max_memory < NATIVE_MAX_MEMORY_FLOOR)
        return error_of_kind(ERROR_USAGE, "--native needs a --max-memory of at least 16M");
    options->tracers |= TRACER_NATIVE;
    options->native_interval = (uint32_t)interval;
    return NULL;
}

struct error *attach_options_parse(const struct invocation *invocation,
                                   struct attach_request *request)
{
    uint64_t sample = 1;
    uint64_t stacks = DEFAULT_STACKS;
    uint64_t max_memory = DEFAULT_MAX_MEMORY;
    uint64_t duration = 0;
    TRY(option_count(invocation, "sample", MAX_INTERVAL, &sample));
    TRY(parse_stacks(invocation, &stacks));
    uint32_t tracers = DEFAULT_TRACERS;
    if (option_text(invocation, "trace"))
        TRY(tracers_parse(option_text(invocation, "trace"), &tracers));
    TRY(option_duration(invocation, "duration", &duration));
    TRY(option_size(invocation, "max-memory", &max_memory));
    if (max_memory < MAX_MEMORY_FLOOR || max_memory > MAX_MEMORY_CEILING)
        return error_of_kind(ERROR_USAGE, "--max-memory takes a size from 1M to 16G, not '%s'",
                             option_text(invocation, "max-memory"));

    *request = (struct attach_request){
        .options = {.sample = (uint32_t)sample,
                    .stacks = (uint32_t)(sample > 1 && stacks ? sample : stacks),
                    .thins_stacks = sample == 1 && !option_text(invocation, "stacks"),
                    .tracers = tracers,
                    .max_memory = max_memory,
                    .children = option_text(invocation, "children") != NULL,
                    .ignore_seccomp = option_text(invocation, "ignore-seccomp") != NULL},
        .duration = duration,
        .output = option_text(invocation, "output")};
    return parse_native(invocation, &request->options);
}
