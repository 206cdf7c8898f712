#include "tracers/tracers.h"

#include "ruby/allocators.h"
#include "ruby/backend.h"
#include "ruby/versions.h"
#include "tracers/blind_spots.h"

/* In the order of the report. */
static const struct tracer *const all[] = {
    &gc_tracer,       &resources_tracer, &fd_tracer,       &malloc_tracer, &mysql_tracer,
    &postgres_tracer, &sqlite_tracer,    &memcache_tracer, &redis_tracer,  &requests_tracer,
};

/* The next of the chosen ones after `previous`, which is NULL at first. NULL after the last. */
static const struct tracer *next(uint32_t chosen, const struct tracer *previous)
{
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (!previous && all[i]->bit & chosen)
            return all[i];
        if (all[i] == previous)
            previous = NULL;
    }
    return NULL;
}

static uint32_t named(const char *name)
{
    uint32_t bits = 0;
    for (const struct tracer *tracer = NULL; (tracer = next(UINT32_MAX, tracer));) {
        if (g_str_equal(name, tracer->name) || g_str_equal(name, "all"))
            bits |= tracer->bit;
    }
    return bits;
}

static struct error *unknown(const char *name)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const struct tracer *tracer = NULL; (tracer = next(UINT32_MAX, tracer));)
        g_string_append_printf(names, "%s%s", names->len ? "," : "", tracer->name);
    return error_of_kind(ERROR_USAGE,
                         "there is no tracer '%s'; --trace takes all, none or some of %s", name,
                         names->str);
}

struct error *tracers_parse(const char *list, uint32_t *tracers)
{
    *tracers = 0;
    if (g_str_equal(list, "none"))
        return NULL;
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        if (!named(g_strstrip(*name)))
            return unknown(*name);
        *tracers |= named(*name);
    }
    return *tracers ? NULL : unknown(list);
}

struct tracing tracers_start(const struct ruby_vm *vm, uint32_t tracers)
{
    struct tracing tracing = {.on = tracers,
                              .context_tag = version_context_tag(vm->series),
                              .gc = version_gc_layout(vm->series),
                              .has_thread_events = version_traits(vm->series).has_thread_events,
                              .has_gvl = ruby_vm_function(vm, "ruby_thread_has_gvl_p"),
                              .during_gc = ruby_vm_function(vm, "rb_during_gc")};
    /* On an untested Ruby a hook cannot be sure that it holds the GVL, so none calls Ruby. */
    if (!version_is_tested(vm->series)) {
        tracing.has_gvl = 0;
        tracing.on |= ruby_allocates_through_newobj(vm) ? 0 : TRACER_UNTESTED_RUBY;
    }
    tracing.on |= ruby_backend(vm->series)->extra_tracers(vm, tracers);
    for (const struct tracer *tracer = NULL; (tracer = next(tracers, tracer));) {
        if (tracer->start)
            tracer->start(vm, &tracing);
    }
    if (tracing.on & TRACERS_OF_SQL)
        tracing.on |= TRACER_CODE_PATCHES;
    return tracing;
}

void tracers_stop(const struct traced *traced, struct trace_readings *readings)
{
    for (const struct tracer *tracer = NULL; (tracer = next(readings->on, tracer));) {
        if (tracer->stop)
            tracer->stop(traced, readings);
    }
    blind_spots_look(traced, readings);
}

void tracers_reset(const struct traced *traced, struct trace_readings *readings)
{
    tracers_stop(traced, readings);
    readings->resets++;
    for (const struct tracer *tracer = NULL; (tracer = next(readings->on, tracer));) {
        if (tracer->reset)
            tracer->reset(readings);
    }
}

static void warn_about(const struct tracer *tracer, const struct trace_data *data,
                       struct traces *traces)
{
    const struct trace_header *header = &data->header;
    blind_spots_explain(tracer, data, traces);
    if (header->outside.on & TRACER_UNTESTED_RUBY && tracer->bit & (TRACER_GC | TRACERS_OF_HEAP))
        traces_remark(traces, tracer->name, TRACE_WARNINGS,
                      tracer->bit == TRACER_GC
                          ? "times are missing, since memprof was not tested on this Ruby"
                          : "Ruby's frames are missing, since memprof was not tested on this Ruby");
    if (header->crowded & tracer->bit)
        traces_remark(traces, tracer->name, TRACE_WARNINGS,
                      "there was no room to follow every connection and thread, so some figures "
                      "are too low; raise --max-memory");
}

void tracers_dump(const struct trace_data *data, struct traces *traces)
{
    if (data->header.outside.on & TRACER_NATIVE)
        warn_about(&(struct tracer){.name = "native", .bit = TRACER_NATIVE}, data, traces);
    for (const struct tracer *tracer = NULL; (tracer = next(data->header.outside.on, tracer));) {
        tracer->dump(tracer, data, traces);
        warn_about(tracer, data, traces);
    }
}
