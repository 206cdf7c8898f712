#include "serve/http_child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "debuginfo/confine.h"
#include "process/room.h"
#include "serve/http.h"
#include "serve/protocol.h"
#include "serve/server.h"

#define MAX_MEMORY MEBIBYTES(192)

/* Only these variables are passed on, since others may hold secrets. */
static char **environment_for_child(void)
{
    static const char *const kept[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS"};
    char **environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        const char *value = g_getenv(kept[i]);
        if (value)
            environment = g_environ_setenv(environment, kept[i], value, TRUE);
    }
    return environment;
}

/* Returns an errno. */
static int spawn(int channel, int listener, pid_t *pid)
{
    /* Either could have the number that the other must get. */
    SCOPED_FD high_channel = fcntl(channel, F_DUPFD_CLOEXEC, LISTENER_FD + 1);
    SCOPED_FD high_listener = fcntl(listener, F_DUPFD_CLOEXEC, LISTENER_FD + 1);
    if (high_channel < 0 || high_listener < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, high_channel, CHANNEL_FD);
    posix_spawn_file_actions_adddup2(&actions, high_listener, LISTENER_FD);
    /* With every signal blocked, neither Ctrl-C nor a client that hangs up can end it. */
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    g_auto(GStrv) environment = environment_for_child();
    char *arguments[] = {(char *)"memprof", (char *)SERVER_COMMAND, NULL};
    int result = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

struct error *http_child_start(int listener, pid_t *pid, int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno("cannot start the HTTP server");
    SCOPED_FD own = ends[0];
    SCOPED_FD other = ends[1];
    errno = spawn(other, listener, pid);
    if (errno)
        return error_from_errno("cannot start the HTTP server");
    *channel = fd_steal(&own);
    return NULL;
}

char *http_child_end(pid_t pid, int *channel)
{
    shutdown(*channel, SHUT_RDWR);
    fd_close(channel);
    /* Without CAP_KILL the signal is refused, and the child ends since its channel has. */
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, kill(pid, SIGKILL) == 0 ? 0 : WNOHANG));
    if (WIFSIGNALED(status))
        return g_strdup_printf("ended (%s)", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == CHILD_STILL_ROOT)
        return g_strdup("must not run as root, and could not become the user 65534; give memprof "
                        "the capabilities SETUID and SETGID, or run it as another user");
    if (WEXITSTATUS(status) == CHILD_NOT_CONFINED)
        return g_strdup("could not be sandboxed; allow memprof the seccomp, prctl and capset "
                        "system calls");
    return g_strdup("ended");
}

struct error *http_child_run(void)
{
    struct ucred server;
    if (getsockopt(CHANNEL_FD, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof(server)}) ||
        server.pid != getppid())
        return error_of_kind(ERROR_USAGE, "only `memprof watch --listen` can start this");
    prctl(PR_SET_NAME, "memprof-http");
    process_offer_to_oom_killer(PID_SELF);
    confine_memory(MAX_MEMORY);
    confine_descriptors(&(int){LISTENER_FD}, 1, CHANNEL_FD);
    if (chdir("/") != 0 || !confine_privileges())
        _exit(CHILD_NOT_CONFINED);
    if (geteuid() == 0)
        _exit(CHILD_STILL_ROOT);
    /* Only now, since a change of user clears this setting. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct http *http = http_create();
    if (!http)
        _exit(EXIT_FAILURE);
    if (!confine_to_serving())
        _exit(CHILD_NOT_CONFINED);
    http_run(http);
    _exit(EXIT_SUCCESS);
}
