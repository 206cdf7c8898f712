#include "maps/thread_stack.h"

#include <elf.h>

#include "base/log.h"
#include "base/sentences.h"
#include "freestanding/unwind/step.h"
#include "inject/area.h"
#include "maps/stacks.h"
#include "process/hold.h"
#include "process/memory.h"
#include "process/tree.h"
#include "symbols/resolve.h"

#define MAX_COPY_SIZE (1U << 20)
#define MAX_FRAMES 4096

struct thread_copy {
    struct unwind_memory memory;
    const struct address_space *space;
    pid_t thread;
    struct unwind_frame innermost;
    uint64_t size;
    uint8_t stack[MAX_COPY_SIZE];
};

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct thread_copy *copy = context;
    uint64_t offset = address - copy->innermost.sp;
    if (offset >= copy->size || copy->size - offset < size)
        return false;
    memcpy(buffer, copy->stack + offset, size);
    return true;
}

static bool read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct address_space *space = ((const struct thread_copy *)context)->space;
    const struct mapping *mapping = maps_find(space->maps, address);
    return mapping && mapping->executable && process_peek(space->process, address, buffer, size);
}

static void copy_stack(struct thread_copy *copy)
{
    const struct mapping *mapping = maps_find(copy->space->maps, copy->innermost.sp);
    copy->size = mapping ? MIN(mapping->end - copy->innermost.sp, MAX_COPY_SIZE) : 0;
    if (!process_peek(copy->space->process, copy->innermost.sp, copy->stack, copy->size))
        copy->size = 0;
}

static uint64_t times_scheduled(const struct thread_copy *copy)
{
    g_autofree char *name = g_strdup_printf("task/%d/status", copy->thread);
    g_autofree char *status = process_file(copy->space->process->pid, name);
    return status ? status_number(status, "voluntary_ctxt_switches") +
                        status_number(status, "nonvoluntary_ctxt_switches")
                  : 0;
}

/* The kernel says where a waiting thread is, though not what its other registers hold. */
static bool copy_waiting_thread(struct thread_copy *copy)
{
    const struct process *process = copy->space->process;
    uint64_t before = times_scheduled(copy), sp, pc;
    if (!thread_waiting_at(process, copy->thread, &sp, &pc))
        return false;
    copy->innermost = (struct unwind_frame){.pc = pc, .sp = sp, .interrupted = true};
    copy_stack(copy);
    return thread_waiting_at(process, copy->thread, &sp, &pc) && times_scheduled(copy) == before;
}

static struct error *copy_held_thread(struct hold *hold, void *context)
{
    struct thread_copy *copy = context;
    const struct registers *registers =
        &g_array_index(hold->threads, struct held_thread, 0).registers;
    copy->innermost = (struct unwind_frame){registers_pc(registers), registers_sp(registers),
                                            registers_fp(registers), true, true};
    copy_stack(copy);
    return NULL;
}

static const struct area *area_around(const struct address_space *space, uint64_t address)
{
    for (guint i = 0; i < space->areas->len; i++) {
        const struct area *area = &g_array_index(space->areas, struct area, i);
        if (address - area->address < AREA_SIZE)
            return area;
    }
    return NULL;
}

static enum unwind_result step_in_agent(struct thread_copy *copy, const struct area *area,
                                        struct unwind_frame *frame)
{
    uint64_t code = area->address + AREA_CODE;
    if (frame->pc < code)
        return unwind_stub(&copy->memory, frame);
    g_autofree uint8_t *bytes = g_malloc(AREA_SIZE - AREA_CODE);
    if (!process_peek(copy->space->process, code, bytes, AREA_SIZE - AREA_CODE))
        return UNWIND_LOST;
    struct agent_entries entries;
    memcpy(&entries, bytes, sizeof(entries));
    struct unwind_tables tables = {bytes, code, AREA_SIZE - AREA_CODE,
                                   code + entries.unwind_header};
    struct unwind_rule rule;
    return unwind_rule_find(&tables, unwind_frame_address(frame), &rule)
               ? unwind_by_rule(&copy->memory, &rule, frame)
               : UNWIND_LOST;
}

static enum unwind_result step_in_module(struct thread_copy *copy,
                                         const struct opened_module *module,
                                         struct unwind_frame *frame)
{
    uint64_t address = unwind_frame_address(frame) - module->bias;
    const struct unwind_tables *tables =
        module->image ? elf_image_unwind_tables(module->image) : NULL;
    /* A PLT stub has pushed nothing yet, except on its way to the loader. */
    struct unwind_rule rule = {.sp = {BASE_STACK_POINTER, false, sizeof(uint64_t)},
                               .pc = {BASE_STACK_POINTER, true, 0}};
    if (tables &&
        (elf_image_is_plt(module->image, address) || unwind_rule_find(tables, address, &rule)))
        return unwind_by_rule(&copy->memory, &rule, frame);
    return unwind_by_frame_pointer(&copy->memory, frame);
}

/* Replaces `frames` (struct unwind_frame), without memprof's own. True if it reached the end. */
static bool unwind(struct thread_copy *copy, GArray *frames)
{
    g_array_set_size(frames, 0);
    struct unwind_frame frame = copy->innermost;
    enum unwind_result result = UNWIND_STEPPED;
    for (int steps = 0; steps < MAX_FRAMES && result == UNWIND_STEPPED; steps++) {
        uint64_t address = unwind_frame_address(&frame), word;
        const struct opened_module *module = opened_modules_find(copy->space->modules, address);
        const struct area *area = area_around(copy->space, address);
        if (!MEMORY_READ(&copy->memory.code, address / sizeof(word) * sizeof(word), word))
            return false;
        if (!area)
            g_array_append_val(frames, frame);
        result = area     ? step_in_agent(copy, area, &frame)
                 : module ? step_in_module(copy, module, &frame)
                          : unwind_jit_code(&copy->memory, &frame);
    }
    return result == UNWIND_OUTERMOST;
}

static GArray *look_up_module(const struct address_space *space, struct opened_module *module,
                              const GArray *frames)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < frames->len; i++) {
        uint64_t address = unwind_frame_address(&g_array_index(frames, struct unwind_frame, i));
        if (opened_modules_find(space->modules, address) == module)
            g_array_append_vals(addresses, &(uint64_t){address - module->bias}, 1);
    }
    GArray *places = source_places_create((const uint64_t *)addresses->data, addresses->len);
    SCOPED(error) error = module_lookup(space->process, module, places);
    if (error)
        sentences_add(space->warnings, "%s", error->message);
    return places;
}

static void name_frames(const struct address_space *space, const GArray *frames, GArray *named)
{
    g_autoptr(GHashTable) places_by_module =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < frames->len; i++) {
        const struct unwind_frame *frame = &g_array_index(frames, struct unwind_frame, i);
        uint64_t address = unwind_frame_address(frame);
        struct opened_module *module = opened_modules_find(space->modules, address);
        struct thread_frame result = {.module = module, .address = frame->pc};
        if (!module) {
            result.source.function = g_strdup("(JIT code)");
            g_array_append_val(named, result);
            continue;
        }
        if (module->image && elf_image_is_plt(module->image, address - module->bias))
            continue;
        if (!g_hash_table_contains(places_by_module, module))
            g_hash_table_insert(places_by_module, module, look_up_module(space, module, frames));
        const GArray *places = g_hash_table_lookup(places_by_module, module);
        guint index = source_places_search(places, address - module->bias);
        const GArray *sources = g_array_index(places, struct source_place, index).frames;
        for (guint j = 0; j < sources->len; j++) {
            struct source_frame source = g_array_index(sources, struct source_frame, j);
            result.source = (struct source_frame){
                source.function ? g_strdup(source.function)
                                : unnamed_function(module->path, frame->pc - module->bias),
                g_strdup(source.file), source.line};
            g_array_append_val(named, result);
        }
    }
}

struct error *thread_stack_read(const struct address_space *space, pid_t thread,
                                struct thread_stack **result)
{
    g_autofree struct thread_copy *copy = g_new0(struct thread_copy, 1);
    copy->memory = (struct unwind_memory){{read_stack, copy},
                                          {read_code, copy},
                                          space->vm->module->header,
                                          ruby_vm_end(space->vm),
                                          process_auxv(space->process, AT_ENTRY)};
    copy->space = space;
    copy->thread = thread;
    SCOPED(thread_stack) stack = g_new0(struct thread_stack, 1);
    stack->frames = g_array_new(FALSE, FALSE, sizeof(struct thread_frame));

    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct unwind_frame));
    stack->complete = copy_waiting_thread(copy) && unwind(copy, frames);
    if (!stack->complete) {
        log_debug("stopping thread %d: it is running, or unwinding needs its registers", thread);
        struct process *process = space->process;
        SCOPED(error)
        error = hold_run_thread(process, thread, copy_held_thread, copy, &stack->pause);
        if (error && !frames->len)
            return g_steal_pointer(&error);
        stack->complete = !error && unwind(copy, frames);
    }
    name_frames(space, frames, stack->frames);
    *result = g_steal_pointer(&stack);
    return NULL;
}

void thread_stack_destroy(struct thread_stack *stack)
{
    for (guint i = 0; i < stack->frames->len; i++) {
        struct thread_frame *frame = &g_array_index(stack->frames, struct thread_frame, i);
        g_free(frame->source.function);
        g_free(frame->source.file);
    }
    g_array_unref(stack->frames);
    g_free(stack);
}
