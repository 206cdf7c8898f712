#include "ruby/backend.h"

#include "abi/tracers.h"
#include "ruby/allocators.h"
#include "ruby/ruby18/description.h"
#include "ruby/ruby18/reader.h"

/* garbage_collect() is static. It is the callee of rb_newobj() that marks the global variables. */
static uint64_t find_collector(const struct ruby_vm *vm)
{
    uint64_t marker = ruby_vm_symbol(vm, "rb_gc_mark_global_tbl");
    g_autoptr(GArray) callees = code_list_operands(vm->image, ruby_vm_symbol(vm, "rb_newobj"));
    for (guint i = 0; i < callees->len; i++) {
        const struct code_reference *call = &g_array_index(callees, struct code_reference, i);
        if (call->kind != REFERENCE_CALL)
            continue;
        bool marks = ruby_vm_calls(vm, call->target, marker);
        /* Enterprise Edition has one more function in between. */
        g_autoptr(GArray) inner = code_list_operands(vm->image, call->target);
        for (guint k = 0; !marks && k < inner->len; k++) {
            const struct code_reference *next = &g_array_index(inner, struct code_reference, k);
            marks = next->kind != REFERENCE_ADDRESS && ruby_vm_calls(vm, next->target, marker);
        }
        if (marks)
            return call->target;
    }
    return 0;
}

/* rb_newobj() is hooked, rather than the calls to it, since later extensions can call it too. */
static struct error *add_hook_targets(const struct ruby_vm *vm, GArray *targets,
                                      G_GNUC_UNUSED struct error **no_allocator)
{
    uint64_t newobj = ruby_vm_symbol(vm, "rb_newobj");
    hook_targets_add(targets, newobj, HOOK_RETURNS_OBJECT);
    /* This is its one caller in gc.c, where the compiler may have inlined it. */
    uint64_t data_allocator = ruby_vm_symbol(vm, "rb_data_object_alloc");
    if (!ruby_vm_calls(vm, data_allocator, newobj))
        hook_targets_add(targets, data_allocator, HOOK_RETURNS_OBJECT);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_gc_force_recycle"), HOOK_RECYCLING);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_gc_mark_global_tbl"), HOOK_MARKING);
    hook_targets_add(targets, find_collector(vm), HOOK_COLLECTING);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_gc_call_finalizer_at_exit"), HOOK_VM_EXITING);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_thread_atfork"), HOOK_FORKED);
    return NULL;
}

/* Ruby 1.8 keeps no counters of its GC, and its IO objects are C streams. */
static uint32_t extra_tracers(const struct ruby_vm *vm, uint32_t chosen)
{
    return (chosen & TRACER_GC && find_collector(vm) ? TRACER_GC_CALLS : 0) |
           (chosen & TRACERS_OF_SOCKETS ? TRACER_STDIO : 0);
}

static bool find_heap(const struct ruby_vm *vm, struct heap_layout *layout)
{
    struct ruby18_description found = ruby18_variables(vm);
    *layout = (struct heap_layout){
        .list = found.blocks, .backend = BACKEND_RUBY18, .block_count = found.block_count};
    return layout->list != 0;
}

static char *newborn_class_name(const struct process *process,
                                const struct vm_description *description, VALUE object)
{
    SCOPED(ruby18_reader) reader = ruby18_reader_create(process, &description->ruby18);
    return ruby18_class_name(reader, object);
}

static char *class_name_of(const struct ruby_vm *vm, VALUE object)
{
    struct vm_description description = {.ruby18 = ruby18_variables(vm)};
    return newborn_class_name(vm->process, &description, object);
}

static char *kind_name(int series, uint32_t kind)
{
    (void)series;
    return g_strdup(ruby18_kind_name(kind));
}

const struct ruby_backend ruby18_backend = {.id = BACKEND_RUBY18,
                                            .name = "1.8",
                                            .series = 108,
                                            .version = "1.8.7",
                                            .describe = ruby18_describe,
                                            .add_hook_targets = add_hook_targets,
                                            .extra_tracers = extra_tracers,
                                            .find_heap = find_heap,
                                            .visit_heap = ruby18_blocks_visit,
                                            .list_heap = ruby18_blocks_visit,
                                            .class_name_of = class_name_of,
                                            .kind_name = kind_name,
                                            .newborn_class_name = newborn_class_name};
