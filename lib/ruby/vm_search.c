/* Finds which module of a process is the VM. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "ruby/implementations.h"
#include "ruby/versions.h"
#include "ruby/vm.h"

static bool file_name_has(const char *path, const char *word)
{
    const char *slash = strrchr(path, '/');
    return strstr(slash ? slash : path, word) != NULL;
}

bool ruby_is_likely(pid_t pid)
{
    g_autofree char *link = process_path(pid, "exe");
    g_autofree char *program = g_file_read_link(link, NULL);
    g_autofree char *maps = program ? process_file(pid, "maps") : NULL;
    struct process_status status;
    /* A Ruby that was started through ld.so shows only among the mappings. */
    return maps &&
           (file_name_has(program, "ruby") || strstr(maps, "/libruby") ||
            strstr(maps, "/bin/ruby")) &&
           process_status(pid, &status) && !status.is_copy;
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

/* Recognises an embedded Ruby without symbols by its message, which memprof itself also has. */
static bool hides_ruby(const struct ruby_vm *vm)
{
    return vm->module->is_program && image_find_text(vm->image, SLOW_PATH_MESSAGE) &&
           !image_find_text(vm->image, "MEMPROF_FAULT");
}

static struct error *find_hidden_symbols(struct ruby_vm *vm)
{
    log_debug("%s has Ruby's code but not its symbols", vm->module->path);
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
            struct error *error =
                module_open_image(vm->process, vm->module, &vm->image, &vm->from_memory);
            if (error && order == 0)
                return error;
            if (!log_if_error(error, "not looking for Ruby in %s", vm->module->path))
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
    log_debug("process %d has Ruby %s in %s at 0x%" PRIx64 ", read from %s", process->pid,
              vm->version, vm->module->path, vm->module->header,
              vm->from_memory ? "its memory" : "the file");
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
