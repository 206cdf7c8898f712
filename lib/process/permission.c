#include "process/permission.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

#define YAMA_SCOPE_FILE "/proc/sys/kernel/yama/ptrace_scope"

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
        /* Root's files in /proc look the same whether or not the process is dumpable. */
        if (facts->files_are_foreign || (facts->hides_its_program && facts->own_uid == 0))
            return g_strdup_printf(
                "it is not dumpable%s, as after it has changed its user or called "
                "prctl(PR_SET_DUMPABLE, 0), so memprof needs CAP_SYS_PTRACE; %s",
                facts->files_are_foreign ? "" : " (unless a security module hides it)",
                capability_advice(facts));
        if (facts->yama_scope_is_assumed)
            return g_strdup_printf(
                "Yama probably forbids it, but kernel.yama.ptrace_scope cannot be read; if that is "
                "1, start the program with `memprof allow -- COMMAND`, or else %s",
                capability_advice(facts));
        if (facts->yama_scope > 0)
            return g_strdup_printf(
                "Yama allows that only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope is %d); %s%s",
                facts->yama_scope,
                facts->yama_scope == YAMA_SCOPE_RELATIONAL
                    ? "start the program with `memprof allow -- COMMAND`, or else "
                    : "",
                capability_advice(facts));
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

bool tracer_is_memprof(pid_t tracer)
{
    g_autofree char *name = process_command(tracer);
    return g_str_has_prefix(name, "memprof");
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
    if (succeeded(file_read(AT_FDCWD, YAMA_SCOPE_FILE, &scope, NULL)))
        return (int)g_ascii_strtoll(scope, NULL, 10);
    /* systemd's ProcSubset=pid hides that file. Only Yama knows this call, and 1 is its default. */
    return prctl(PR_SET_PTRACER, 0) == 0 ? YAMA_SCOPE_RELATIONAL : 0;
}

static bool has_capability(const char *status, int capability)
{
    return status_capabilities(status, "CapEff") >> capability & 1;
}

bool yama_needs_consent(void)
{
    g_autofree char *own =
        yama_scope() == YAMA_SCOPE_RELATIONAL ? process_file(PID_SELF, "status") : NULL;
    return own && !has_capability(own, CAP_SYS_PTRACE);
}

struct error *permission_error(pid_t pid, bool tracing)
{
    g_autofree char *own = process_file(PID_SELF, "status");
    g_autofree char *target = process_file(pid, "status");
    g_autofree char *memory = process_path(pid, "mem");
    g_autofree char *link = process_path(pid, "exe");
    g_autofree char *program = g_file_read_link(link, NULL);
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
        .has_capability = has_capability(own, CAP_SYS_PTRACE),
        .target_is_privileged =
            status_capabilities(target, "CapPrm") & ~status_capabilities(own, "CapEff") ||
            !all_ids_are(status_field(target, "Gid"), getegid()),
        .files_are_foreign = foreign_files,
        .hides_its_program = !program,
        .files_are_closed = foreign_files && !has_capability(own, CAP_DAC_OVERRIDE),
        .under_seccomp = status_number(own, "Seccomp") != 0,
        .yama_scope = yama_scope(),
        .yama_scope_is_assumed = access(YAMA_SCOPE_FILE, R_OK) != 0 && yama_scope(),
    };
    log_debug("access to process %d: uid %u, own uid %u, tracer %d, CAP_SYS_PTRACE %d, privileged "
              "%d, /proc closed %d, own seccomp %d, Yama scope %d",
              pid, facts.target_uid, facts.own_uid, tracer, facts.has_capability,
              facts.target_is_privileged, facts.files_are_closed, facts.under_seccomp,
              facts.yama_scope);
    return permission_explain(&facts);
}
