#include "ruby/vm.h"

#include <string.h>

#include "process/memory.h"
#include "ruby/implementations.h"
#include "ruby/versions.h"

static bool file_name_has(const char *path, const char *word)
{
    const char *slash = strrchr(path, '/');
    return strstr(slash ? slash : path, word) != NULL;
}

bool ruby_is_likely(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    g_autofree char *maps = program ? process_file(pid, "maps") : NULL;
    struct process_status status;
    return maps && (file_name_has(program, "ruby") || strstr(maps, "/libruby")) &&
           process_status(pid, &status) && !status.is_copy;
}

uint64_t image_find_text(const struct elf_image *image, const char *text)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        const uint8_t *found =
            segment->file_size ? memmem(segment->bytes, segment->file_size, text, strlen(text) + 1)
                               : NULL;
        if (found)
            return segment->address + (uint64_t)(found - segment->bytes);
    }
    return 0;
}

uint64_t ruby_vm_symbol(const struct ruby_vm *vm, const char *name)
{
    struct elf_symbol symbol;
    if (elf_image_find_symbol(vm->image, name, &symbol) ||
        (vm->debug && elf_image_find_symbol(vm->debug->image, name, &symbol)))
        return symbol.address;
    return 0;
}

struct error *ruby_vm_lacks(const struct ruby_vm *vm, const char *name)
{
    return error_create("Ruby %s in process %d does not export %s, which memprof needs",
                        vm->version, vm->process->pid, name);
}

uint64_t ruby_vm_function(const struct ruby_vm *vm, const char *name)
{
    uint64_t address = ruby_vm_symbol(vm, name);
    return address ? vm->module->bias + address : 0;
}

static bool read_got_slot(const struct ruby_vm *vm, const char *name, uint64_t *value)
{
    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(vm->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(slots[i].symbol, name))
            return process_read_unpatched(vm->process, vm->module->bias + slots[i].address, value,
                                          sizeof(*value));
    }
    return false;
}

uint64_t ruby_vm_variable(const struct ruby_vm *vm, const char *name)
{
    uint64_t address;
    return read_got_slot(vm, name, &address) ? address : ruby_vm_function(vm, name);
}

uint64_t ruby_vm_end(const struct ruby_vm *vm)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(vm->image, &count);
    return vm->module->bias + segments[count - 1].address + segments[count - 1].memory_size;
}

uint64_t ruby_vm_import(const struct ruby_vm *vm, const char *name)
{
    uint64_t bound;
    if (!read_got_slot(vm, name, &bound))
        return 0;
    if (bound < vm->module->header || bound >= ruby_vm_end(vm))
        return bound;
    /* The slot leads to the loader, which would overwrite a hook there. So search as it would. */
    for (guint i = 0; i < vm->modules->len; i++) {
        const struct module *module = &g_array_index(vm->modules, struct module, i);
        SCOPED(elf_image) image = NULL;
        struct elf_symbol symbol;
        if (succeeded(module_open_image(vm->process, module, &image, NULL)) &&
            elf_image_find_symbol(image, name, &symbol) && symbol.exported)
            return module->bias + symbol.address;
    }
    return 0;
}

const char *ruby_vm_function_name(const struct ruby_vm *vm, uint64_t address)
{
    const char *name = elf_image_function_name(vm->image, address);
    return name || !vm->debug ? name : elf_image_function_name(vm->debug->image, address);
}

bool ruby_vm_calls(const struct ruby_vm *vm, uint64_t caller, uint64_t callee)
{
    g_autoptr(GArray) operands = code_list_operands(vm->image, caller);
    for (guint i = 0; i < operands->len; i++) {
        if (g_array_index(operands, struct code_reference, i).target == callee)
            return true;
    }
    return false;
}

struct loaded_code ruby_vm_code(const struct ruby_vm *vm)
{
    return (struct loaded_code){vm->image, vm->module->bias, process_read_unpatched, vm->process};
}

void ruby_vm_find_debug_file(struct ruby_vm *vm)
{
    struct debug_search search = process_debug_search(vm->process, vm->module->path);
    if (!vm->debug)
        vm->debug = debug_file_find(vm->image, &search);
}

static void read_version(struct ruby_vm *vm)
{
    uint64_t address = ruby_vm_symbol(vm, "ruby_version");
    for (size_t i = 0; address && i + 1 < sizeof(vm->version); i++) {
        const uint8_t *byte = elf_image_bytes(vm->image, address + i, 1);
        if (!byte || !(g_ascii_isalnum(*byte) || *byte == '.'))
            break;
        vm->version[i] = (char)*byte;
    }
    vm->series = version_series(vm->version);
    if (!vm->series)
        g_strlcpy(vm->version, "unknown", sizeof(vm->version));
}

/* Likely modules come first, so that most processes need only one opened. */
static int search_order(const struct module *module)
{
    if (file_name_has(module->path, "libruby"))
        return 0;
    return module->is_program ? 1 : 2;
}

static bool names_ruby_functions(const struct ruby_vm *vm)
{
    return ruby_vm_symbol(vm, "rb_sourceline") || ruby_vm_symbol(vm, "rb_newobj");
}

/* A program that embeds Ruby need not export any of it. memprof's own code has the message too. */
static bool hides_ruby(const struct ruby_vm *vm)
{
    return vm->module->is_program && image_find_text(vm->image, SLOW_PATH_MESSAGE) &&
           !image_find_text(vm->image, "MEMPROF_FAULT");
}

static struct error *find_hidden_symbols(struct ruby_vm *vm)
{
    ruby_vm_find_debug_file(vm);
    if (names_ruby_functions(vm))
        return NULL;
    return error_create("Ruby is linked into %s, which has no symbols for it; link it with "
                        "-rdynamic, leave it unstripped, or install its debug file",
                        vm->module->path);
}

static struct error *choose_module(struct ruby_vm *vm)
{
    if (is_native_truffleruby(vm->modules))
        return implementation_error(vm->process, "TruffleRuby");
    for (int order = 0; order <= 2; order++) {
        for (guint i = 0; i < vm->modules->len; i++) {
            vm->module = &g_array_index(vm->modules, struct module, i);
            if (search_order(vm->module) != order)
                continue;
            SCOPED(error)
            error = module_open_image(vm->process, vm->module, &vm->image, &vm->from_memory);
            if (error && order == 0)
                return g_steal_pointer(&error);
            if (error)
                continue;
            if (names_ruby_functions(vm))
                return NULL;
            if (hides_ruby(vm))
                return find_hidden_symbols(vm);
            elf_image_destroy(g_steal_pointer(&vm->image));
        }
    }
    if (!process_is_same_program(vm->process))
        return process_gone_error(vm->process);
    const char *other = ruby_on_jvm(vm->process, vm->modules);
    if (other)
        return implementation_error(vm->process, other);
    g_autofree char *command = process_command(vm->process->pid);
    return error_of_kind(ERROR_NOT_RUBY,
                         "process %d (%s) is not Ruby: no Ruby VM is loaded in it. `memprof list` "
                         "shows the Ruby processes",
                         vm->process->pid, command);
}

struct error *ruby_vm_find(struct process *process, const GArray *maps, struct ruby_vm **result)
{
    SCOPED(ruby_vm) vm = g_new0(struct ruby_vm, 1);
    vm->process = process;
    TRY(modules_list(process, maps, &vm->modules));
    TRY(choose_module(vm));
    read_version(vm);
    *result = g_steal_pointer(&vm);
    return NULL;
}

void ruby_vm_destroy(struct ruby_vm *vm)
{
    if (vm->debug)
        debug_file_destroy(vm->debug);
    if (vm->image)
        elf_image_destroy(vm->image);
    if (vm->modules)
        g_array_unref(vm->modules);
    g_free(vm);
}
