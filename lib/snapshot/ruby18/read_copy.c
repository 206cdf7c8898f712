/*
 * Only its mark function knows what an extension's struct refers to. So that runs in the copy, with
 * a trap on each function of the collector that it could call.
 */
#include "arch_copy.h"
#include "base/clock.h"
#include "process/memory.h"
#include "snapshot/copy_run.h"
#include "snapshot/records.h"
#include "snapshot/ruby18/heap.h"
#include "snapshot/run_walker.h"
#include "tables/shadow_reader.h"

#define MAX_MARKS (1U << 26)

static const struct {
    const char *name;
    int kind;
} trapped[] = {{"rb_gc_mark", MARK_VALUE},           {"rb_gc_mark_maybe", MARK_VALUE},
               {"rb_gc_mark_locations", MARK_RANGE}, {"rb_gc_mark_frame", MARK_FRAME},
               {"rb_mark_tbl", MARK_TABLE},          {"rb_mark_hash", MARK_TABLE},
               {"rb_mark_set", MARK_TABLE}};

struct marking {
    struct copy *copy;
    const struct registers *start;
    uint64_t traps[G_N_ELEMENTS(trapped)];
    struct error *error; /* the first that ended the copy */
};

static struct error *set_traps(struct marking *marking, const struct ruby_vm *vm)
{
    for (size_t i = 0; i < G_N_ELEMENTS(trapped); i++) {
        marking->traps[i] = ruby_vm_function(vm, trapped[i].name);
        if (!marking->traps[i])
            return ruby_vm_lacks(vm, trapped[i].name);
        TRY(process_write(marking->copy->process, marking->traps[i], &arch_trap_instruction, 1));
    }
    return NULL;
}

/* Appends the trapped call to `marks`, and makes it return without running. */
static bool take_mark(const struct marking *marking, struct registers *registers, GArray *marks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(trapped); i++) {
        if (marking->traps[i] != registers_trap_address(registers))
            continue;
        struct mark mark = {trapped[i].kind, registers_argument(registers, false),
                            registers_argument(registers, true)};
        g_array_append_val(marks, mark);
        registers_return(registers, process_word(marking->copy->process, registers_sp(registers)));
        return marks->len < MAX_MARKS;
    }
    return false;
}

static bool run_marker(void *context, uint64_t function, uint64_t argument, GArray *marks)
{
    struct marking *marking = context;
    struct registers registers = *marking->start;
    if (!marking->error)
        marking->error = copy_enter(marking->copy, &registers, function, argument);
    enum copy_stop stop = COPY_TRAPPED;
    while (!marking->error) {
        marking->error = copy_run(marking->copy, &registers, SECONDS(1), &stop);
        if (marking->error || stop != COPY_TRAPPED || !take_mark(marking, &registers, marks))
            break;
    }
    return !marking->error && stop == COPY_RETURNED;
}

static struct error *set_rows(struct heap *heap, const struct process *copy,
                              const struct live *live)
{
    struct agent_shared header;
    TRY(tables_read_header(&live->source, &header));
    SCOPED(shadow_reader) shadow = shadow_reader_create(copy, &live->area);
    for (uint32_t i = 1; i < heap->objects.count; i++) {
        uint32_t row = shadow_reader_entry(shadow, heap_at(heap, i)->address);
        if (!shadow_entry_is_stale(row, header.window.epoch))
            heap_at(heap, i)->site = MIN(row, ROW_DROPPED) & HEAP_MAX_SITES;
    }
    return NULL;
}

static struct error *walk_copy(struct copy *copy, const struct safe_point *point,
                               const struct walk_request *request, struct snapshot *snapshot)
{
    struct ruby18_anatomy anatomy;
    TRY(ruby18_anatomy_find(request->vm, &anatomy));
    struct marking marking = {.copy = copy, .start = &point->walking};
    TRY(set_traps(&marking, request->vm));
    struct ruby18_heap read = ruby18_heap_read(
        &(struct ruby18_heap_request){.anatomy = &anatomy,
                                      .process = copy->process,
                                      .memory_size = process_private_bytes(copy->process),
                                      .registers = &point->walking,
                                      .strings = request->options->strings,
                                      .run_marker = run_marker,
                                      .context = &marking});
    snapshot->heap = read.heap;
    snapshot->heap_page_bytes = read.slot_bytes;
    snapshot->unwalked = read.unwalked;
    TRY(marking.error);
    if (!read.heap)
        return error_of_kind(ERROR_AGAIN,
                             "cannot take a snapshot of process %d: its heap makes no sense",
                             copy->original->pid);
    return request->live ? set_rows(read.heap, copy->process, request->live) : NULL;
}

const struct snapshot_backend ruby18_snapshot_backend = {.walk = walk_copy};
