#include "snapshot/ruby18/anatomy.h"

#include "ruby/offsets.h"
#include "ruby/ruby18/description.h"

const struct ruby18_anatomy ruby18_usual_anatomy = {
    .block = {.size = 192,
              .body = 8,
              .self = 16,
              .frame = 24,
              .scope = 104,
              .cref = 120,
              .locals = 144,
              .wrapper = 160,
              .object = 168,
              .previous = 184},
    .frame = {.method = 16, .node = 56},
    .method = {.size = 56, .receiver_class = 8, .receiver = 16, .id = 24, .body = 48}};

static void find_offsets(const struct ruby_vm *vm, struct ruby18_anatomy *anatomy)
{
    const struct wanted_offset wanted[] = {
        {"BLOCK", NULL, &anatomy->block.size},
        {"BLOCK", "var", &anatomy->block.parameters},
        {"BLOCK", "body", &anatomy->block.body},
        {"BLOCK", "self", &anatomy->block.self},
        {"BLOCK", "frame", &anatomy->block.frame},
        {"BLOCK", "scope", &anatomy->block.scope},
        {"BLOCK", "cref", &anatomy->block.cref},
        {"BLOCK", "dyna_vars", &anatomy->block.locals},
        {"BLOCK", "wrapper", &anatomy->block.wrapper},
        {"BLOCK", "block_obj", &anatomy->block.object},
        {"BLOCK", "prev", &anatomy->block.previous},
        {"FRAME", "last_func", &anatomy->frame.method},
        {"FRAME", "node", &anatomy->frame.node},
        {"METHOD", NULL, &anatomy->method.size},
        {"METHOD", "klass", &anatomy->method.owner},
        {"METHOD", "rklass", &anatomy->method.receiver_class},
        {"METHOD", "recv", &anatomy->method.receiver},
        {"METHOD", "id", &anatomy->method.id},
        {"METHOD", "body", &anatomy->method.body},
    };
    offsets_from_dwarf(vm, wanted, G_N_ELEMENTS(wanted), NULL);
}

static struct error *find_exported(const struct ruby_vm *vm, struct ruby18_anatomy *anatomy)
{
    const struct {
        const char *name;
        uint64_t *address;
    } variables[] = {{"rb_class_tbl", &anatomy->classes_by_name},
                     {"rb_global_tbl", &anatomy->globals},
                     {"rb_gc_stack_start", &anatomy->stack_base},
                     {"ruby_current_node", &anatomy->roots[0]},
                     {"ruby_scope", &anatomy->roots[1]},
                     {"ruby_dyna_vars", &anatomy->roots[2]},
                     {"rb_cProc", &anatomy->block_classes[0]},
                     {"rb_cBinding", &anatomy->block_classes[1]},
                     {"rb_cMethod", &anatomy->method_classes[0]},
                     {"rb_cUnboundMethod", &anatomy->method_classes[1]},
                     {"rb_cThread", &anatomy->thread_class}};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        *variables[i].address = ruby_vm_variable(vm, variables[i].name);
        if (!*variables[i].address)
            return ruby_vm_lacks(vm, variables[i].name);
    }

    /* The kinds have the names that later Rubies give them. */
    static const char *const markers[RUBY18_ROOT_MARKERS][2] = {
        {"vm", "rb_gc_mark_threads"},
        {"vm", "rb_gc_mark_trap_list"},
        {"parser", "rb_gc_mark_parser"},
        {"end_proc", "rb_mark_end_proc"},
        {"global_tbl", "rb_gc_mark_global_tbl"}};
    for (size_t i = 0; i < RUBY18_ROOT_MARKERS; i++) {
        anatomy->root_markers[i].kind = markers[i][0];
        anatomy->root_markers[i].function = ruby_vm_function(vm, markers[i][1]);
        if (!anatomy->root_markers[i].function)
            return ruby_vm_lacks(vm, markers[i][1]);
    }
    return NULL;
}

struct error *ruby18_anatomy_find(const struct ruby_vm *vm, struct ruby18_anatomy *anatomy)
{
    *anatomy = ruby18_usual_anatomy;
    TRY(find_exported(vm, anatomy));
    anatomy->vm = ruby18_variables(vm);
    anatomy->registered =
        ruby18_static_variable(vm, "global_List", sizeof(VALUE), "rb_gc_unregister_address");
    anatomy->finalizers =
        ruby18_static_variable(vm, "finalizer_table", sizeof(VALUE), "rb_gc_copy_finalizer");
    anatomy->outside_ivars =
        ruby18_static_variable(vm, "generic_iv_tbl", sizeof(VALUE), "rb_mark_generic_ivar");
    if (!anatomy->vm.blocks || !anatomy->vm.names_by_id || !anatomy->registered ||
        !anatomy->finalizers || !anatomy->outside_ivars)
        return error_create("cannot find the static variables of Ruby 1.8 in %s; leave it "
                            "unstripped, or install its debug file",
                            vm->module->path);
    find_offsets(vm, anatomy);
    return NULL;
}
