#include "inject/tracer_setup.h"

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "inject/native_setup.h"
#include "process/memory.h"

#define READING_PARTS ((uint32_t)(TRACER_GETRUSAGE | TRACER_RSS_GROWTH | TRACER_PEAK_CLOCK))
#define OPTIONAL_PARTS (READING_PARTS | TRACER_CODE_PATCHES)

static const struct {
    uint32_t parts;
    const char *name;
} optional[] = {{READING_PARTS, "getrusage() and the time of the peak"},
                {TRACER_CODE_PATCHES, "patching extensions that are loaded later"}};

_Static_assert(G_N_ELEMENTS(optional) == G_N_ELEMENTS((struct tracer_setup){0}.optional),
               "each group has a check");

static struct error *begin_check(const struct ruby_vm *vm, uint32_t tracers,
                                 struct agent_calls *calls)
{
    calls_of_tracers(&calls->list, tracers, vm->module->header);
    if (!calls->list.count)
        return NULL;
    return seccomp_check_begin(vm->process, calls->list.calls, calls->list.count, &calls->check);
}

struct error *tracer_setup_create(const struct ruby_vm *vm, struct installation *installation,
                                  struct tracer_setup **result)
{
    SCOPED(tracer_setup) setup = g_new0(struct tracer_setup, 1);
    setup->vm = vm;
    setup->installation = installation;
    struct tracing *tracing = &installation->tracing;
    if (!installation->ignore_seccomp)
        TRY(begin_check(vm, tracing->on & ~OPTIONAL_PARTS, &setup->needed));
    for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
        if (!log_if_error(begin_check(vm, tracing->on & optional[i].parts, &setup->optional[i]),
                          "going without %s", optional[i].name))
            tracing->on &= ~optional[i].parts;
    }

    setup->imports = import_hooks_plan(vm, tracing);
    if (tracing->on & TRACER_NATIVE)
        setup->native_modules = native_setup_plan(vm, &installation->native);
    fault_freeze("freeze-after-planning");
    *result = g_steal_pointer(&setup);
    return NULL;
}

static struct error *check_threads(const struct hold *hold, const struct seccomp_check *check)
{
    for (guint i = 0; check->filtered && !check->tried_by_twin && i < hold->threads->len; i++)
        TRY(seccomp_check_thread(check, hold->process,
                                 g_array_index(hold->threads, struct held_thread, i).id));
    return NULL;
}

struct error *tracer_setup_check(struct tracer_setup *setup, const struct hold *hold)
{
    for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
        if (!log_if_error(check_threads(hold, &setup->optional[i].check), "going without %s",
                          optional[i].name))
            setup->installation->tracing.on &= ~optional[i].parts;
    }
    return check_threads(hold, &setup->needed.check);
}

#define WRITE_CONTROL(process, area, member, value)                                                \
    process_write(process, (area) + AREA_CONTROL + offsetof(struct agent_control, member),         \
                  &(value), sizeof(value))

struct error *tracer_setup_apply(struct tracer_setup *setup, const struct hold *hold, uint64_t area)
{
    struct installation *installation = setup->installation;
    TRY(import_hooks_apply(hold->process, area, &setup->imports));
    if (setup->imports.missed & TRACER_BUFFERS || !(setup->imports.hooked & TRACER_BUFFERS))
        installation->tracing.on &= ~(uint32_t)TRACER_BUFFERS;
    installation->session.counts_buffers = (installation->tracing.on & TRACER_BUFFERS) != 0;
    TRY(WRITE_CONTROL(hold->process, area, buffers, installation->buffers));
    struct trace_readings *readings = &installation->readings;
    readings->on |= installation->tracing.on & TRACER_PARTS;
    readings->hooked = setup->imports.hooked;
    readings->missed = setup->imports.missed;
    readings->blind_spots |= setup->imports.blind_spots;
    uint64_t header = tables_plan(installation->max_memory, 0).geometry.traces.header;
    if (!file_pwrite(installation->shared_fd, header, readings, sizeof(*readings)))
        return error_from_errno("cannot write to the shared memory");

    if (setup->native_modules)
        TRY(native_tables_start(installation->shared_fd, installation->max_memory, setup->vm,
                                &installation->native, setup->native_modules));
    TRY(WRITE_CONTROL(hold->process, area, native, installation->native));
    return WRITE_CONTROL(hold->process, area, tracing, installation->tracing);
}

static bool modules_differ(const GArray *before, const GArray *after)
{
    bool differ = before->len != after->len;
    for (guint i = 0; !differ && i < before->len; i++)
        differ = g_array_index(before, struct module, i).inode !=
                 g_array_index(after, struct module, i).inode;
    return differ;
}

void tracer_setup_catch_up(const struct tracer_setup *setup)
{
    const struct process *process = setup->vm->process;
    g_autoptr(GArray) maps = NULL;
    g_autoptr(GArray) modules = NULL;
    bool changed =
        setup->installation->tracing.on & TRACERS_OF_ALL_MODULES &&
        log_if_error(maps_read(process, &maps), "looking for modules loaded during attach") &&
        log_if_error(modules_list(process, maps, &modules),
                     "looking for modules loaded during attach") &&
        modules_differ(setup->vm->modules, modules);
    if (changed)
        log_if_error(
            WRITE_CONTROL(process, setup->installation->area, tracing.modules_changed, changed),
            "telling the agent of modules loaded during attach");
}

void tracer_setup_destroy(struct tracer_setup *setup)
{
    g_clear_pointer(&setup->imports.slots, g_array_unref);
    g_clear_pointer(&setup->imports.call_sites, g_array_unref);
    g_clear_pointer(&setup->native_modules, g_array_unref);
    g_free(setup);
}
