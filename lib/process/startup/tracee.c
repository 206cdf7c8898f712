#include "process/startup/tracee.h"

#include <elf.h>
#include <sys/ptrace.h>

#include "arch.h"
#include "base/log.h"
#include "process/mappings.h"
#include "process/modules.h"

#define MAX_LOADER_STOPS 20000

/* With no loader named, the program is static, or is the loader itself, as in `ld.so ruby`. */
static const struct mapping *find_loader(struct process *process, const GArray *maps, bool *is_libc)
{
    uint64_t base = process_auxv(process, AT_BASE);
    const struct mapping *found = maps_find(maps, base ? base : process_auxv(process, AT_PHDR));
    SCOPED(elf_image) image = NULL;
    int fd = found ? process_open_path(process, found->path) : -1;
    if (fd >= 0)
        log_if_error(elf_image_open(fd, &image), "the loader %s", found->path);
    bool is_loader =
        base || elf_image_export(image, "_r_debug") || elf_image_export(image, "_dl_debug_addr");
    *is_libc = is_loader && elf_image_export(image, "__libc_start_main");
    return is_loader ? found : NULL;
}

void tracee_await_loading(struct tracee *tracee)
{
    tracee->loader_calls_left = MAX_LOADER_STOPS;
    tracee->loader_start = tracee->loader_end = 0;
    SCOPED(process) process = NULL;
    g_autoptr(GArray) maps = NULL;
    if (!log_if_error(process_open(tracee->pid, &process), "after an exec") ||
        !log_if_error(maps_read(process, &maps), "after an exec"))
        return;
    const struct mapping *loader = find_loader(process, maps, &tracee->loader_is_libc);
    log_debug("process %d started a program whose loader is %s", tracee->pid,
              loader ? loader->path : "built in");
    for (guint i = 0; loader && i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        if (mapping->inode == loader->inode && mapping->executable) {
            tracee->loader_start = mapping->start;
            tracee->loader_end = mapping->end;
        }
    }
}

/* musl's loader makes the program's system calls too. Its last step is to publish the link_map. */
static bool libc_has_finished_loading(const struct tracee *tracee)
{
    SCOPED(process) process = NULL;
    return tracee->loader_is_libc && succeeded(process_open(tracee->pid, &process)) &&
           modules_are_listed(process);
}

/* No library's code makes a system call until all are relocated. */
static void note_system_call(struct tracee *tracee)
{
    struct registers registers;
    if (!registers_get(tracee->pid, &registers))
        return;
    if (privileged_exec_repeat(&tracee->privileged, tracee->pid, &registers)) {
        tracee->letting_go = true;
        return;
    }
    uint64_t pc = registers_pc(&registers);
    bool in_loader = pc >= tracee->loader_start && pc < tracee->loader_end;
    bool must_wait = tracee->privileged.path || (in_loader && !libc_has_finished_loading(tracee));
    if (must_wait && --tracee->loader_calls_left > 0)
        return;
    tracee->loader_calls_left = 0;
    tracee->stopping_when_loaded = true;
}

void tracee_resume(struct tracee *tracee, pid_t thread, int signal)
{
    if (tracee->letting_go) {
        ptrace(PTRACE_DETACH, thread, NULL, (long)signal);
        return;
    }
    if (tracee->stopping_when_loaded)
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    ptrace(tracee->loader_calls_left ? PTRACE_SYSCALL : PTRACE_CONT, thread, NULL, (long)signal);
}

static enum startup_event_kind handle_event_stop(struct tracee *tracee, pid_t thread, int signal)
{
    bool suspends_program = is_job_control(signal) && tracee->is_program && thread == tracee->pid;
    /* The caller will stop too, and a stopped tracer would keep the program from everyone else. */
    if (suspends_program && !tracee_is_loading(tracee)) {
        tracee->is_suspended = ptrace(PTRACE_DETACH, thread, NULL, NULL) == 0;
        return STARTUP_NOTHING;
    }
    if (signal != SIGTRAP && !tracee->letting_go) {
        ptrace(PTRACE_LISTEN, thread, NULL, NULL);
        return suspends_program ? STARTUP_SUSPENDED : STARTUP_NOTHING;
    }
    if (tracee->stopping_when_loaded && !tracee->letting_go) {
        tracee->stopping_when_loaded = false;
        return STARTUP_LOADED;
    }
    struct registers registers;
    if (registers_get(thread, &registers) && registers_resume_endless_wait(&registers) &&
        !registers_set(thread, &registers))
        return STARTUP_NOTHING;
    tracee_resume(tracee, thread, 0);
    return STARTUP_NOTHING;
}

enum startup_event_kind tracee_handle_trap(struct tracee *tracee, pid_t thread, int code)
{
    int event = code >> 8;
    if (event == PTRACE_EVENT_STOP)
        return handle_event_stop(tracee, thread, code & 0xff);
    bool is_system_call = code == (SIGTRAP | 0x80);
    log_defer();
    if (event == PTRACE_EVENT_EXEC) {
        tracee->is_late = tracee->stopping_when_loaded = false;
        tracee->privileged = privileged_exec_find(thread);
        tracee_await_loading(tracee);
    } else if (is_system_call) {
        note_system_call(tracee);
    }
    tracee_resume(tracee, thread, event || is_system_call ? 0 : code);
    log_resume();
    return STARTUP_NOTHING;
}
