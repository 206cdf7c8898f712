#include "ruby/description.h"

#include <stddef.h>
#include <string.h>

#include "base/fault.h"
#include "base/log.h"
#include "process/memory.h"
#include "ruby/allocators.h"
#include "ruby/backend.h"
#include "ruby/offsets.h"
#include "ruby/untested.h"
#include "ruby/versions.h"

static bool query_dwarf(const struct ruby_vm *vm, struct version_traits traits,
                        struct vm_findings *findings)
{
    struct vm_layout layout = {0};
    bool modern = traits.has_execution_context;
    const char *context = modern ? "rb_execution_context_struct" : "rb_thread_struct";
    const char *frame = "rb_control_frame_struct";
    const struct wanted_offset wanted[] = {
        {context, modern ? "vm_stack" : "stack", &layout.context_stack},
        {context, modern ? "vm_stack_size" : "stack_size", &layout.context_stack_size},
        {context, "cfp", &layout.context_frame},
        {frame, NULL, &layout.frame_size},
        {frame, "pc", &layout.frame_pc},
        {frame, "iseq", &layout.frame_iseq},
        {frame, "self", &layout.frame_self},
        {frame, "ep", &layout.frame_ep},
        {"rb_iseq_struct", "body", &layout.iseq_body},
        {"rb_iseq_constant_body", "iseq_size", &layout.body_size},
        {"rb_iseq_constant_body", "iseq_encoded", &layout.body_code},
        {"rb_callable_method_entry_struct", "def", &layout.method_entry_definition},
        {"rb_callable_method_entry_struct", "owner", &layout.method_entry_owner},
        {"rb_method_definition_struct", "original_id", &layout.definition_id},
        /* Only with Ractors. */
        {context, "thread_ptr", &layout.context_thread},
        {"rb_thread_struct", "ractor", &layout.thread_ractor},
    };
    size_t count = G_N_ELEMENTS(wanted) - (traits.has_ractors ? 0 : 2);
    if (!offsets_from_dwarf(vm, wanted, count, &findings->dwarf_problem))
        return false;
    findings->description.layout = layout;
    return layout.frame_size >
           MAX(MAX(layout.frame_pc, layout.frame_iseq), MAX(layout.frame_self, layout.frame_ep));
}

static const char *why_offsets_are_unusable(const struct ruby_vm *vm,
                                            const struct vm_description *description)
{
    if (description->context.kind == PATH_UNKNOWN)
        return "the code of rb_sourceline does not show where the execution context is";
    if (!description->api.iseq_line_no)
        return "a function that names frames is missing";
    /* In Ruby 4.1, ZJIT leaves a frame's pc and iseq unwritten, long after any check has passed. */
    return version_is_tested(vm->series) ? NULL : "this Ruby is untested";
}

static void choose_layout(const struct ruby_vm *vm, struct version_traits traits,
                          struct vm_findings *findings)
{
    struct vm_description *description = &findings->description;
    findings->has_dwarf = query_dwarf(vm, traits, findings);
    if (findings->has_dwarf) {
        findings->source = LAYOUT_DWARF;
    } else if (!fault_is_set("no-builtin-layout") &&
               version_builtin_layout(vm->series, &description->layout)) {
        findings->source = LAYOUT_BUILTIN;
    } else if (traits.has_env_flags) {
        description->layout = version_common_layout(vm->series);
        findings->source = LAYOUT_PROBED;
    }

    const char *obstacle = why_offsets_are_unusable(vm, description);
    if (obstacle) {
        log_debug("offsets: none are used, since %s", obstacle);
        findings->source = LAYOUT_API;
    } else if (findings->source == LAYOUT_PROBED) {
        log_debug("offsets: nothing describes this Ruby, so the agent will probe for them");
    }
    description->has_layout = findings->source != LAYOUT_API;

    if (fault_is_set("wrong-context-layout"))
        description->layout.context_frame += sizeof(VALUE);
    if (fault_is_set("wrong-frame-layout"))
        description->layout.frame_ep = description->layout.frame_self;
    if (fault_is_set("wrong-iseq-layout"))
        description->layout.body_code += sizeof(VALUE);
}

struct wanted_function {
    const char *name;
    uint64_t *address;
};

/* Sets all of a group or none, since the agent tests only one. Returns a missing name, or NULL. */
static const char *find_all(const struct ruby_vm *vm, const struct wanted_function *group)
{
    for (const struct wanted_function *function = group; function->name; function++) {
        g_autofree char *fault = g_strconcat("no-", function->name, NULL);
        if (!ruby_vm_function(vm, function->name) || fault_is_set(fault))
            return function->name;
    }
    for (const struct wanted_function *function = group; function->name; function++)
        *function->address = ruby_vm_function(vm, function->name);
    return NULL;
}

#define FIND_ALL(vm, ...) find_all(vm, (const struct wanted_function[]){__VA_ARGS__, {0}})
#define API(name)                                                                                  \
    {                                                                                              \
        "rb_" #name, &api->name                                                                    \
    }

static void note_missing(struct vm_findings *findings, const char *name, const char *effect)
{
    if (name)
        log_debug("%s is missing, so %s", name, effect);
    if (name && findings->missing_count < G_N_ELEMENTS(findings->missing))
        findings->missing[findings->missing_count++] = (struct missing_function){name, effect};
}

/* Each group has only what one feature needs, so that a missing function costs no other. */
static void find_optional_api(const struct ruby_vm *vm, struct version_traits traits,
                              struct vm_findings *findings)
{
    struct vm_api *api = &findings->description.api;
    note_missing(findings,
                 FIND_ALL(vm, API(iseq_line_no), API(profile_frame_path), API(profile_frame_label),
                          API(profile_frame_first_lineno)),
                 "frames are read through Ruby's API, which is slower and names no classes");
    note_missing(
        findings,
        FIND_ALL(vm, API(profile_frames), API(profile_frame_path), API(profile_frame_label)),
        "there are no stacks if the frames cannot be read directly");
    /* Ruby 3.3 has both ways to postpone a job, and 4.1 only the newer. */
    if (FIND_ALL(vm, API(postponed_job_preregister), API(postponed_job_trigger)))
        note_missing(findings, FIND_ALL(vm, API(postponed_job_register_one)),
                     "the count is not checked against Ruby's own, and C methods have no names");
    note_missing(findings, FIND_ALL(vm, API(gc_stat), API(protect), API(intern), API(id2sym)),
                 "the count is not checked against Ruby's own");
    note_missing(findings, FIND_ALL(vm, API(id2str)), "C methods have no names");
    note_missing(findings, FIND_ALL(vm, API(check_id_cstr)),
                 "actions and tasks have no names, and compiled code is billed to its loader");
    note_missing(findings, FIND_ALL(vm, API(hash_size)),
                 "leaks cannot see which line adds to a Hash");
    note_missing(
        findings,
        traits.has_ractors && traits.names_classes_in_table
            ? FIND_ALL(vm, API(attr_get), {"ruby_single_main_ractor", &api->single_main_ractor})
            : FIND_ALL(vm, API(attr_get)),
        "Rails actions and Rake tasks are named only by their own frames");
    if (traits.names_classes_by_id)
        note_missing(findings, FIND_ALL(vm, API(attr_get), API(sym2str), API(intern)),
                     "built-in classes have no names");
}

static struct error *find_api(const struct ruby_vm *vm, struct version_traits traits,
                              struct vm_findings *findings)
{
    struct vm_api *api = &findings->description.api;
    const char *missing =
        FIND_ALL(vm, API(sourcefile), API(sourceline), API(class_real), API(class_get_superclass),
                 API(class_path_cached), API(string_value_ptr));
    if (!missing && traits.names_classes_under_lock)
        missing = FIND_ALL(vm, API(vm_lock_enter_body_nb), API(vm_lock_leave_body),
                           {"ruby_single_main_ractor", &api->single_main_ractor});
    if (missing)
        return ruby_vm_lacks(vm, missing);
    find_optional_api(vm, traits, findings);
    return NULL;
}

static bool is_set(const struct ruby_vm *vm, uint64_t variable)
{
    VALUE value = 0;
    return variable && process_peek(vm->process, variable, &value, sizeof(value)) && value;
}

struct error *ruby_find_ready_flag(const struct ruby_vm *vm, const char *late_class, uint64_t *flag)
{
    const struct module *program = &g_array_index(vm->modules, struct module, 0);
    g_autofree char *program_name = g_path_get_basename(program->path);
    bool just_loaded = vm->process->stopped_by_caller;
    *flag = ruby_vm_variable(vm, "rb_argv0");
    /* A program that embeds Ruby may never set rb_argv0, so a class stands in for it there. */
    if (!is_set(vm, *flag) && !just_loaded && !strstr(program_name, "ruby"))
        *flag = ruby_vm_variable(vm, late_class);
    if (*flag && (just_loaded || is_set(vm, *flag)))
        return NULL;
    return error_of_kind(ERROR_STARTING, "Ruby has not started yet in process %d; try again later",
                         vm->process->pid);
}

static struct error *check_supported(const struct ruby_vm *vm)
{
    if (vm->series && vm->series < OLDEST_SERIES &&
        g_strcmp0(vm->version, ruby_backend(vm->series)->version) != 0)
        return error_create("process %d runs Ruby %s; memprof needs 1.8.7, or 2.3 or later",
                            vm->process->pid, vm->version);
    for (guint i = 0; i < vm->modules->len; i++) {
        const char *path = g_array_index(vm->modules, struct module, i).path;
        if (strstr(path, "/librubygc."))
            return error_create("process %d uses the modular garbage collector %s; memprof knows "
                                "only the built-in one",
                                vm->process->pid, path);
    }
    return NULL;
}

static uint64_t find_shapes_variable(const struct ruby_vm *vm, enum fields_form fields)
{
    if (fields == FIELDS_BY_SHAPE_IN_VM)
        return ruby_vm_variable(vm, "ruby_current_vm_ptr");
    if (fields == FIELDS_BY_FLAGGED_SHAPE)
        return ruby_vm_variable(vm, "rb_shape_tree");
    uint64_t getter = ruby_vm_symbol(vm, "rb_shape_get_shape_by_id");
    if (fields != FIELDS_BY_SHAPE || !getter)
        return 0;
    struct module_code code = ruby_vm_code(vm);
    struct pointer_path path = code_first_pointer(&code, getter);
    return path.kind == PATH_ABSOLUTE ? path.root + (uint64_t)path.offsets[0] : 0;
}

struct error *yarv_describe(const struct ruby_vm *vm, struct vm_findings *findings)
{
    struct vm_description *description = &findings->description;
    struct version_traits traits = version_traits(vm->series);
    TRY(find_api(vm, traits, findings));
    description->has_ractors = traits.has_ractors;
    description->has_env_flags = traits.has_env_flags;
    description->kind_mask = traits.kind_mask;
    description->moved_destination = traits.moved_destination;
    description->advances_pc_late = traits.advances_pc_late;
    description->line_bias = traits.line_bias;
    description->jit = traits.jit;
    TRY(ruby_find_ready_flag(vm, "rb_cRational", &description->ready_flag));
    description->ractor_class = ruby_vm_variable(vm, "rb_cRactor");
    description->shapes_variable = find_shapes_variable(vm, description->objects.sizes.fields);

    struct module_code code = ruby_vm_code(vm);
    description->context = code_first_pointer(&code, ruby_vm_symbol(vm, "rb_sourceline"));
    description->gc_count = code_returned_member(&code, ruby_vm_symbol(vm, "rb_gc_count"));
    if (description->gc_count.kind != PATH_ABSOLUTE)
        log_debug("heap: the code of rb_gc_count does not show where the object space is");
    choose_layout(vm, traits, findings);
    return NULL;
}

struct error *ruby_describe(const struct ruby_vm *vm, struct vm_findings *findings)
{
    /* This clears the padding too, since the description is hashed. */
    memset(findings, 0, sizeof(*findings));
    findings->source = LAYOUT_API;
    struct vm_description *description = &findings->description;
    struct vm_api *api = &description->api;
    const struct ruby_backend *backend = ruby_backend(vm->series);
    description->backend = (uint8_t)backend->id;
    description->objects = version_object_traits(vm->series);
    /* Such an allocator returns a blank object, so there is only its position to ask for. */
    if (ruby_allocates_through_newobj(vm)) {
        FIND_ALL(vm, API(sourcefile), API(sourceline));
        return NULL;
    }

    TRY(check_supported(vm));
    TRY(ruby_check_tested(vm));
    description->image_start = vm->module->header;
    description->image_end = ruby_vm_end(vm);
    TRY(backend->describe(vm, findings));
    log_debug("Ruby %s gets the %s back end and the %s layout", vm->version, backend->name,
              layout_source_name(findings->source));
    return NULL;
}
