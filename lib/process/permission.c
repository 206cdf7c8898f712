#include "process/permission.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

static const char *capability_advice(const struct permission_facts *facts)
{
    return facts->own_uid == 0 ? "in a container, add it (docker run --cap-add SYS_PTRACE)"
                               : "run memprof with sudo or, in a container, add the capability "
                                 "(docker run --cap-add SYS_PTRACE)";
}

static char *describe_obstacle(const struct permission_facts *facts)
{
    if (facts->tracer)
        return g_strdup_printf("another tracer, %s (pid %d), already traces it; end that first",
                               facts->tracer_name, facts->tracer);
    if (facts->yama_scope >= 3)
        return g_strdup("Yama forbids all tracing (kernel.yama.ptrace_scope is 3), and only a "
                        "reboot can change that");
    if (!facts->has_capability) {
        if (!facts->same_owner && facts->own_uid != 0)
            return g_strdup_printf("it belongs to another user (uid %u); run memprof %swith sudo",
                                   facts->target_uid, facts->yama_scope ? "" : "as that user or ");
        if (!facts->same_owner || facts->target_is_privileged)
            return g_strdup_printf("memprof lacks the capability CAP_SYS_PTRACE; %s",
                                   capability_advice(facts));
        if (facts->yama_scope > 0)
            return g_strdup_printf("Yama allows that only with CAP_SYS_PTRACE "
                                   "(kernel.yama.ptrace_scope is %d); %s",
                                   facts->yama_scope, capability_advice(facts));
    }
    if (facts->files_are_closed)
        return g_strdup(
            "its files in /proc belong to another user, so memprof needs the capability "
            "CAP_DAC_OVERRIDE too; in a container, add it (docker run --cap-add "
            "DAC_OVERRIDE)");
    if (facts->under_seccomp)
        return g_strdup("memprof's own seccomp filter or a security module forbids ptrace; in a "
                        "container, add the capability CAP_SYS_PTRACE");
    return g_strdup("a security module such as SELinux or AppArmor forbids it, or it is in "
                    "another user namespace; see the audit log");
}

struct error *permission_explain(const struct permission_facts *facts)
{
    g_autofree char *obstacle = describe_obstacle(facts);
    return error_create("permission denied to trace process %d: %s", facts->pid, obstacle);
}

pid_t process_tracer(pid_t pid)
{
    g_autofree char *status = process_file(pid, "status");
    pid_t thread = (pid_t)status_number(status, "TracerPid");
    g_autofree char *tracer = thread ? process_file(thread, "status") : NULL;
    return (pid_t)status_number(tracer, "Tgid");
}

/* Whether the real, effective and saved ids in a status line are all `id`. */
static bool all_ids_are(const char *ids, uint64_t id)
{
    for (int i = 0; i < 3; i++) {
        if (g_ascii_strtoull(ids, (char **)&ids, 10) != id)
            return false;
    }
    return true;
}

int yama_scope(void)
{
    g_autofree char *scope = NULL;
    log_if_error(file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &scope, NULL),
                 "assuming no Yama");
    return scope ? (int)g_ascii_strtoll(scope, NULL, 10) : 0;
}

struct error *permission_error(pid_t pid, bool tracing)
{
    g_autofree char *own = process_file(getpid(), "status");
    g_autofree char *target = process_file(pid, "status");
    g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
    pid_t tracer = tracing ? process_tracer(pid) : 0;
    g_autofree char *tracer_name = process_command(tracer);
    struct stat owner;
    bool foreign_files = stat(memory, &owner) == 0 && owner.st_uid != geteuid();

    struct permission_facts facts = {
        .pid = pid,
        .tracer = tracer,
        .tracer_name = tracer_name,
        .own_uid = geteuid(),
        .target_uid = (uid_t)status_number(target, "Uid"),
        .same_owner = all_ids_are(status_field(target, "Uid"), geteuid()),
        .has_capability = status_capabilities(own, "CapEff") >> CAP_SYS_PTRACE & 1,
        .target_is_privileged =
            status_capabilities(target, "CapPrm") & ~status_capabilities(own, "CapEff") ||
            !all_ids_are(status_field(target, "Gid"), getegid()) || foreign_files,
        .files_are_closed =
            foreign_files && !(status_capabilities(own, "CapEff") >> CAP_DAC_OVERRIDE & 1),
        .under_seccomp = status_number(own, "Seccomp") != 0,
        .yama_scope = yama_scope(),
    };
    log_debug("access to process %d: uid %u, own uid %u, tracer %d, CAP_SYS_PTRACE %d, privileged "
              "%d, /proc closed %d, own seccomp %d, Yama scope %d",
              pid, facts.target_uid, facts.own_uid, tracer, facts.has_capability,
              facts.target_is_privileged, facts.files_are_closed, facts.under_seccomp,
              facts.yama_scope);
    return permission_explain(&facts);
}
