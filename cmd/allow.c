#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "allow/preload_file.h"
#include "base/log.h"
#include "cli/messages.h"
#include "command.h"
#include "process/permission.h"
#include "recording/store.h"

/* Root writes there, since its state folder is closed to a user that the program changes to. */
#define SYSTEM_FOLDER "/var/cache/memprof"

static struct error *provide_preload(char **path)
{
    if (log_if_error(preload_file_provide(SYSTEM_FOLDER, path), "not using " SYSTEM_FOLDER))
        return NULL;
    g_autofree char *state = store_folder();
    g_autofree char *folder = g_build_filename(state, "allow", NULL);
    log_if_error(store_create_folder(), "using the state folder as it is");
    return preload_file_provide(folder, path);
}

/* It goes last, since a library that the user preloads may have to come first. */
static void add_to_preloads(const char *path)
{
    const char *before = g_getenv("LD_PRELOAD");
    g_auto(GStrv) names = g_strsplit_set(before ? before : "", " :", -1);
    g_autofree char *all = *names ? g_strjoin(":", before, path, NULL) : g_strdup(path);
    if (!g_strv_contains((const char *const *)names, path))
        g_setenv("LD_PRELOAD", all, TRUE);
    log_debug("LD_PRELOAD is %s", g_getenv("LD_PRELOAD"));
}

/* Only the exec can fail: a server must start even if it cannot be profiled. */
static struct error *allow(struct invocation *invocation)
{
    int scope = yama_scope();
    if (scope > YAMA_SCOPE_RELATIONAL)
        say("memprof: warning: kernel.yama.ptrace_scope is %d, so `allow` has no effect", scope);
    g_autofree char *path = NULL;
    SCOPED(error) error = provide_preload(&path);
    if (error)
        say("memprof: warning: only the command itself can be profiled, and not its children: %s. "
            "Set MEMPROF_HOME to another folder",
            error->message);
    else
        add_to_preloads(path);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    execvp(invocation->operands[0], invocation->operands);
    invocation->exit_status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error_from_errno("cannot run %s", invocation->operands[0]);
}

const struct command allow_command = {
    .name = "allow",
    .summary = "start a program so that its own user can profile it under Yama",
    .usage = "[OPTIONS] -- COMMAND...",
    .description =
        "Becomes the command. Where kernel.yama.ptrace_scope is 1, as on Ubuntu, any process of "
        "the same user may then trace it, its forked workers and the programs that it starts. It "
        "records nothing itself.",
    .min_operands = 1,
    .needs = "a command",
    .max_operands = -1,
    .operands = {COMPLETE_COMMAND},
    .run = allow,
};
