#include "views/inspect/inspect.h"

#include <inttypes.h>

#include "render/document.h"
#include "render/figures.h"
#include "render/grid.h"
#include "ruby/versions.h"

#define FACT_WIDTH 12

static const char *linking(const struct ruby_vm *vm)
{
    return vm->module->is_program ? "static" : "shared";
}

static const char *symbols(const struct ruby_vm *vm)
{
    bool full =
        elf_image_has_symtab(vm->image) || (vm->debug && elf_image_has_symtab(vm->debug->image));
    return full ? "symtab" : "dynsym";
}

static const char *hook_kind(const struct hook *hook)
{
    if (hook->target.imported)
        return "got";
    return hook->at_entry ? "entry" : "call_sites";
}

static const char *hook_name(const struct ruby_vm *vm, const struct hook *hook)
{
    const struct hook_target *target = &hook->target;
    return target->imported ? target->got_symbol : ruby_vm_function_name(vm, target->function);
}

static uint64_t hook_address(const struct ruby_vm *vm, const struct hook *hook)
{
    const struct hook_target *target = &hook->target;
    return target->imported ? target->imported : vm->module->bias + target->function;
}

static guint hook_count(const struct plan *plan)
{
    return plan->hooks ? plan->hooks->len : 0;
}

static const struct hook *hook_at(const struct plan *plan, guint index)
{
    return &g_array_index(plan->hooks, struct hook, index);
}

static void add_hook(struct grid *grid, const struct ruby_vm *vm, const struct hook *hook)
{
    const char *name = hook_name(vm, hook);
    g_autofree char *where = hook->at_entry
                                 ? g_strdup("entry")
                                 : g_strdup_printf("%u call sites, %u GOT slots",
                                                   hook->call_sites->len, hook->got_slots->len);
    g_autofree char *address = g_strdup_printf("  0x%" PRIx64, hook_address(vm, hook));
    grid_add(grid, address);
    grid_add_name(grid, STYLE_NAME, name ? name : "(no symbol)");
    grid_add(grid, hook_purpose(hook->target.purpose));
    grid_add(grid, where);
}

static void write_hooks(const struct plan *plan, FILE *out)
{
    SCOPED(grid) grid = grid_create(3);
    grid_align_left(grid, 1);
    grid_align_left(grid, 2);
    for (guint i = 0; i < hook_count(plan); i++)
        add_hook(grid, plan->vm, hook_at(plan, i));
    grid_write(grid, out);
}

static void write_text(const struct inspection *inspection, FILE *out)
{
    const struct plan *plan = inspection->plan;
    const struct ruby_vm *vm = plan->vm;
    const char *build_id = elf_image_build_id(vm->image);
    struct facts facts = {.out = out, .name_width = FACT_WIDTH};
    facts_add(&facts, "Process", "%d (%s)%s", plan->process->pid, inspection->command,
              areas_recording(plan->areas) ? ", attached" : "");
    facts_add(&facts, "Ruby", "%s, %s, %s", vm->version, linking(vm),
              elf_image_is_position_independent(vm->image) ? "position-independent" : "not PIE");
    facts_add(&facts, "Module", "%s%s%s", vm->module->path, vm->module->deleted ? ", deleted" : "",
              vm->from_memory ? ", read from memory" : "");
    facts_add(&facts, "Build id", "%s", build_id ? build_id : "none");
    facts_add(&facts, "Symbols", ".%s", symbols(vm));
    if (vm->debug)
        facts_add(&facts, "Debug file", "%s, found by %s", vm->debug->path, vm->debug->found_by);
    facts_add(&facts, "DWARF", "%s",
              plan->findings.dwarf_problem ? plan->findings.dwarf_problem
              : plan->findings.has_dwarf   ? "describes the VM"
                                           : "none for the VM");
    if (plan->hooks)
        facts_add(&facts, "Layout", "%s", layout_source_name(plan->findings.source));
    for (size_t i = 0; i < plan->findings.missing_count; i++)
        facts_add(&facts, "Missing", "%s, so %s", plan->findings.missing[i].name,
                  plan->findings.missing[i].effect);
    facts_add(&facts, "Hooks", "%u", hook_count(plan));
    write_hooks(plan, out);
    for (guint i = 0; i < plan->limits->len; i++)
        facts_add(&facts, "Limit", "%s", (const char *)plan->limits->pdata[i]);
    if (inspection->obstacle)
        facts_add(&facts, "Attach", "would fail: %s", inspection->obstacle->message);
    else if (inspection->seccomp_undecided)
        facts_add(&facts, "Attach",
                  "depends on its seccomp filter, which only attach can read while `memprof run` "
                  "traces the process");
    else
        facts_add(&facts, "Attach", "would work%s",
                  plan->limits->len ? ", with the limits above" : "");
}

static void emit_hook(struct emitter *emitter, const struct ruby_vm *vm, const struct hook *hook)
{
    emit_row_begin(emitter, NULL);
    emit_string(emitter, "function", hook_name(vm, hook));
    emit_string(emitter, "address", figure_address(hook_address(vm, hook)).text);
    emit_string(emitter, "purpose", hook_purpose(hook->target.purpose));
    emit_string(emitter, "kind", hook_kind(hook));
    emit_uint(emitter, "call_sites", hook->call_sites->len);
    emit_uint(emitter, "got_slots", hook->got_slots->len);
    emit_map_end(emitter);
}

static void emit_vm(struct emitter *emitter, const struct plan *plan)
{
    const struct ruby_vm *vm = plan->vm;
    emit_map_begin(emitter, "vm");
    emit_string(emitter, "module", vm->module->path);
    emit_string(emitter, "linking", linking(vm));
    emit_bool(emitter, "position_independent", elf_image_is_position_independent(vm->image));
    emit_bool(emitter, "deleted", vm->module->deleted);
    emit_string(emitter, "read_from", vm->from_memory ? "memory" : "file");
    emit_string(emitter, "build_id", elf_image_build_id(vm->image));
    emit_string(emitter, "symbols", symbols(vm));
    emit_string(emitter, "debug_file", vm->debug ? vm->debug->path : NULL);
    emit_string(emitter, "debug_file_found_by", vm->debug ? vm->debug->found_by : NULL);
    emit_bool(emitter, "dwarf", plan->findings.has_dwarf);
    emit_string(emitter, "dwarf_problem", plan->findings.dwarf_problem);
    emit_string(emitter, "layout", plan->hooks ? layout_source_name(plan->findings.source) : NULL);
    emit_bool(emitter, "tested", version_is_tested(vm->series));
    emit_list_begin(emitter, "missing_functions");
    for (size_t i = 0; i < plan->findings.missing_count; i++) {
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "function", plan->findings.missing[i].name);
        emit_string(emitter, "effect", plan->findings.missing[i].effect);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
    emit_map_end(emitter);
}

static struct error *emit_document(const struct inspection *inspection, enum report_format format,
                                   FILE *out)
{
    const struct plan *plan = inspection->plan;
    struct emitter *emitter = emitter_create(format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, NULL);
    emit_row_begin(emitter, "process");
    emit_int(emitter, "pid", plan->process->pid);
    emit_string(emitter, "command", inspection->command);
    emit_string(emitter, "ruby", plan->vm->version);
    emit_bool(emitter, "attached", areas_recording(plan->areas) != NULL);
    emit_map_end(emitter);
    emit_vm(emitter, plan);
    emit_list_begin(emitter, "hooks");
    for (guint i = 0; i < hook_count(plan); i++)
        emit_hook(emitter, plan->vm, hook_at(plan, i));
    emit_list_end(emitter);
    emit_strings(emitter, "limits", plan->limits);
    emit_bool(emitter, "attachable", !inspection->obstacle && !inspection->seccomp_undecided);
    emit_string(emitter, "obstacle", inspection->obstacle ? inspection->obstacle->message : NULL);
    emit_bool(emitter, "seccomp_unchecked", inspection->seccomp_undecided);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}

struct error *inspect_write(const struct inspection *inspection, enum report_format format,
                            FILE *out)
{
    if (format != FORMAT_TEXT)
        return emit_document(inspection, format, out);
    write_text(inspection, out);
    return NULL;
}
