#include "snapshot/run_walker.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/agent.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/spill.h"
#include "heap/labels.h"
#include "process/memory.h"
#include "ruby/finalizers.h"
#include "ruby/versions.h"
#include "snapshot/copy_control.h"
#include "snapshot/copy_run.h"
#include "snapshot/records.h"
#include "walker/blob.h"
#include "walker/frames.h"

#define SPARE_BYTES (64U << 20)
/* The CPU time to fill one buffer. An object with millions of references fills many. */
#define BUFFER_TIMEOUT SECONDS(30)
#define MAX_CRASHES 1000
#define CLEARED_STACK_BYTES (16U << 10)

struct walk {
    struct copy *copy;
    const struct snapshot_options *options;
    struct records *records;
    uint64_t code;
    uint64_t walker;
    struct walker_status status;
    uint32_t buffer[WALKER_BUFFER_WORDS];
};

static const char *const function_names[] = {
#define NAME(name) "rb_" #name,
    WALKER_FUNCTIONS(NAME)
#undef NAME
};

static struct error *check_supported(const struct ruby_vm *vm)
{
    for (size_t i = 0; i < WALKER_NEEDED_FUNCTIONS; i++) {
        if (!ruby_vm_function(vm, function_names[i]))
            return error_create("Ruby %s in process %d does not export %s, which a snapshot needs",
                                vm->version, vm->process->pid, function_names[i]);
    }
    return NULL;
}

static struct walker_api find_api(const struct ruby_vm *vm)
{
    uint64_t addresses[G_N_ELEMENTS(function_names)];
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        addresses[i] = ruby_vm_function(vm, function_names[i]);
    struct walker_api api;
    memcpy(&api, addresses, sizeof(api));
    if (!api.st_foreach)
        api.st_foreach = ruby_vm_function(vm, "st_foreach");
    if (!api.st_free_table)
        api.st_free_table = ruby_vm_function(vm, "st_free_table");
    return api;
}

static struct walker_setup describe(const struct copy *copy, const struct walk_request *request)
{
    const struct vm_description *vm = request->description;
    const struct snapshot_options *options = request->options;
    struct walker_setup setup = {.api = find_api(request->vm),
                                 .traits = version_object_traits(request->vm->series),
                                 .largest_named_hash =
                                     options->strings ? UINT32_MAX : MAX_HASH_OF_NAMES,
                                 .wants_details = options->details,
                                 .wants_digests = options->digests,
                                 .digest_key = heap_digest_key(),
                                 .wants_contents = options->strings};
    if (vm->gc_count.loads)
        process_follow_path(copy->process, &vm->gc_count, &setup.object_space);
    if (setup.traits.roots_lack_finalizers) {
        setup.finalizer_table = finalizers_find_table(copy->process, setup.object_space);
        log_debug("snapshot: the table of finalizers is %s",
                  setup.finalizer_table ? "found" : "empty or not found");
    }
    uint64_t context;
    if (!vm->has_ractors && process_follow_path(copy->process, &vm->context, &context) && context)
        setup.context_variable = context + (uint64_t)vm->context.offsets[vm->context.loads];
    const struct live *live = request->live;
    struct agent_shared header;
    if (live && log_if_error(tables_read_header(&live->source, &header),
                             "snapshot: objects get no sites")) {
        struct agent_geometry geometry = tables_geometry(&live->source);
        setup.shadow_directory = geometry.directory;
        setup.shadow_chunks = geometry.chunks;
        setup.shadow_mask = geometry.directory_mask;
        if (shadow_is_sparse(live->area.control.sample))
            setup.sparse_capacity = shadow_capacity(&geometry, sizeof(struct sparse_record));
        setup.epoch = header.window.epoch;
    }
    return setup;
}

/* Every object is in memory that the process has touched, which bounds their number. */
static struct error *install(struct walk *walk, struct walker_setup *setup)
{
    uint64_t bytes = process_private_bytes(walk->copy->process) + SPARE_BYTES;
    setup->object_capacity =
        (uint32_t)MIN(bytes / setup->traits.slots.smallest, WALKER_MAX_OBJECTS);
    setup->chunk_capacity = (uint32_t)(bytes >> SHADOW_GRANULE_BITS);
    setup->granule_mask = (2U << g_bit_storage(setup->chunk_capacity)) - 1;
    uint64_t granules = sizeof(struct walker) + sizeof(struct walker_frames);
    uint64_t chunks = granules + (setup->granule_mask + 1ULL) * sizeof(struct walker_granule);
    uint64_t queue = chunks + setup->chunk_capacity * sizeof(uint32_t) * SHADOW_MAX_CHUNK_ENTRIES;
    uint64_t size = queue + (uint64_t)setup->object_capacity * WALKER_MAX_QUEUE_BYTES_PER_OBJECT;

    TRY(copy_map(walk->copy, size, PROT_READ | PROT_WRITE, &walk->walker));
    TRY(copy_map(walk->copy, walker_blob_size, PROT_READ | PROT_EXEC, &walk->code));
    setup->granules = (void *)(walk->walker + granules);
    setup->queue = (void *)(walk->walker + queue);
    setup->chunks = walk->walker + chunks;
    TRY(process_write(walk->copy->process, walk->code, walker_blob, walker_blob_size));
    return process_write(walk->copy->process, walk->walker, setup, sizeof(*setup));
}

static struct error *failure(const struct walk *walk, const char *why)
{
    return error_of_kind(ERROR_AGAIN, "cannot take a snapshot of process %d: %s",
                         walk->copy->original->pid, why);
}

static struct error *empty_buffer(struct walk *walk)
{
    const struct process *process = walk->copy->process;
    uint64_t status = walk->walker + offsetof(struct walker, status);
    TRY(process_read(process, status, &walk->status, sizeof(walk->status)));
    walk->status.used = MIN(walk->status.used, WALKER_BUFFER_WORDS);
    TRY(process_read(process, walk->walker + offsetof(struct walker, buffer), walk->buffer,
                     walk->status.used * sizeof(uint32_t)));
    uint32_t none = 0;
    return process_write(process, status + offsetof(struct walker_status, used), &none,
                         sizeof(none));
}

static struct error *call_walker(struct walk *walk, struct registers registers, uint32_t entry,
                                 const char *doing, enum copy_stop *stop)
{
    TRY(copy_enter(walk->copy, &registers, walk->code + entry, walk->walker));
    TRY(copy_start(walk->copy, &registers));
    for (bool goes_on = true; goes_on;) {
        TRY(copy_await(walk->copy, &registers, BUFFER_TIMEOUT, stop));
        TRY(empty_buffer(walk));
        /* The walker fills the next buffer while this one is taken in. */
        goes_on =
            *stop == COPY_TRAPPED && registers_pc(&registers) - walk->code <= walker_blob_size;
        if (goes_on)
            TRY(copy_start(walk->copy, &registers));
        if (walk->status.overflowed ||
            !records_take(walk->records, walk->buffer, walk->status.used))
            return failure(walk, "its heap makes no sense");
        TRY(spill_check(0));
        guard_note_found(walk->copy->guard, walk->status.found);
        if (walk->options->progress && !guard_is_pausing(walk->copy->guard))
            walk->options->progress(doing, walk->status.done, 0);
    }
    if (*stop != COPY_RETURNED)
        log_debug("snapshot: %s: the copy %s at %#" PRIx64, doing,
                  *stop == COPY_BLOCKED ? "blocked" : "stopped", registers_pc(&registers));
    return *stop == COPY_TIMED_OUT ? failure(walk, "the walk of its heap does not end") : NULL;
}

static struct error *run_phase(struct walk *walk, const struct registers *thread, uint32_t entry,
                               const char *doing, uint64_t *crashes)
{
    for (int calls = 0;; calls++) {
        enum copy_stop stop;
        TRY(call_walker(walk, *thread, entry, doing, &stop));
        if (stop == COPY_RETURNED) {
            log_debug("snapshot: %s: done, and the copy has touched %" PRIu64 " MiB", doing,
                      copy_bytes_faulted(walk->copy) >> 20);
            return NULL;
        }
        /* Stops before the first object are not counted: some globals print a warning when read. */
        *crashes += walk->status.done > 0;
        if (calls == MAX_CRASHES || walk->records->heap->objects.count == 1)
            return failure(walk, stop == COPY_BLOCKED
                                     ? "some thread always holds a lock that the walk needs"
                                     : "the walk of its heap crashes");
    }
}

/* The GC scans its own C frames conservatively, where stale words would keep garbage alive. */
static void clear_unused_stack(const struct copy *copy, uint64_t sp)
{
    static const uint8_t zeros[1024];
    for (uint64_t depth = sizeof(zeros); depth <= CLEARED_STACK_BYTES; depth += sizeof(zeros)) {
        if (!log_if_error(process_write(copy->process, sp - depth, zeros, sizeof(zeros)),
                          "snapshot: cannot clear the copy's stack"))
            return;
    }
}

/* Runs a GC in the copy to count the objects that the walk `missed`; with no room, `unchecked`. */
static struct error *count_missed(struct walk *walk, struct registers registers, uint32_t entry,
                                  struct snapshot *snapshot)
{
    struct room room = process_room(walk->copy->original);
    uint64_t reached = walk->status.found;
    if (!spare_memory_allows_gc(&walk->copy->terms->budget, &room) ||
        fault_is_set("no-room-for-gc")) {
        if (walk_falls_short(reached, walk->status.last_marked))
            snapshot->unchecked = walk->status.last_marked - reached;
        return error_create("there is too little memory for one");
    }
    enum copy_stop stop;
    TRY(copy_enter(walk->copy, &registers, walk->code + entry, walk->walker));
    clear_unused_stack(walk->copy, registers_sp(&registers));
    TRY(copy_run(walk->copy, &registers, BUFFER_TIMEOUT, &stop));
    TRY(empty_buffer(walk));
    if (walk->status.kept)
        log_debug("snapshot: the walk reached %" PRIu64 " objects, and a GC kept %" PRIu64, reached,
                  walk->status.kept);
    snapshot->missed =
        walk_falls_short(reached, walk->status.kept) ? walk->status.kept - reached : 0;
    return NULL;
}

static struct error *walk_copy(struct copy *copy, const struct safe_point *point,
                               const struct walk_request *request, struct snapshot *snapshot)
{
    SCOPED(records)
    records = records_create(copy->process, request->vm->series, request->options->strings);
    SCOPED(reached_slots) reached = reached_slots_create();
    records->reached = request->options->weighs_garbage ? reached : NULL;
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->copy = copy;
    walk->options = request->options;
    walk->records = records;
    struct walker_setup setup = describe(copy, request);
    setup.on_main_thread = point->walks_on_main;
    TRY(install(walk, &setup));
    const struct vm_description *vm = request->description;
    records->heap->names_locals = vm->has_layout && vm->has_env_flags;
    if (records->heap->names_locals)
        TRY(process_write(copy->process, walk->walker + sizeof(struct walker), &vm->layout,
                          sizeof(vm->layout)));

    struct walker_entries entries;
    memcpy(&entries, walker_blob, sizeof(entries));
    TRY(run_phase(walk, &point->walking, entries.walk, "Walking the heap", &snapshot->unwalked));
    guard_note_found(copy->guard, UINT64_MAX);
    fault_freeze("freeze-in-walk");
    if (!request->options->without_names)
        TRY(run_phase(walk, &point->main, entries.name, "Naming the holders", &snapshot->unnamed));
    snapshot->heap_page_bytes = walk->status.heap_pages * setup.traits.page_bytes;
    snapshot->gc_count = walk->status.gc_count;
    snapshot->gc_disabled = walk->status.gc_was_disabled;
    snapshot->compactions = walk->status.compactions;
    if (records->reached)
        snapshot->garbage =
            garbage_weigh(copy->process, request->vm, request->description, request->live, reached);
    /* The heap has been read, and is worth having even if the copy ends during the check. */
    log_if_error(count_missed(walk, point->walking, entries.check, snapshot),
                 "snapshot: the walk was not compared with a GC");
    snapshot->heap = records_finish(records);
    if (!snapshot->heap)
        return failure(walk, "its heap makes no sense");
    return NULL;
}

const struct snapshot_backend yarv_snapshot_backend = {.check_supported = check_supported,
                                                       .walk = walk_copy};
