#include "recording/keeper_control.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>

#include "base/clock.h"

#define END_PATIENCE SECONDS(10)

static int spawn_detached(char *const *arguments, int shared_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, shared_fd, KEEPER_SHARED_FD);
    /* Whoever reads our output would otherwise wait for the keeper to end as well. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

    /* It takes signals when it is ready for them. */
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int result = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

struct error *keeper_start(struct record *record, int shared_fd)
{
    char program[] = "memprof";
    char command[] = KEEPER_COMMAND;
    g_autofree char *id = g_strdup_printf("%" PRIx64, record->id);
    errno = spawn_detached((char *[]){program, command, id, NULL}, shared_fd, &record->keeper);
    if (errno)
        return error_from_errno("cannot start the keeper");
    struct process_status status;
    if (!process_status(record->keeper, &status))
        return error_create("the keeper exited as soon as it was started");
    record->keeper_started = status.started;
    return store_save(record);
}

void keeper_await_end(const struct record *record)
{
    if (record_keeper_exists(record))
        kill(record->keeper, KEEPER_SIGNAL_LOOK);
    uint64_t deadline = clock_monotonic() + END_PATIENCE;
    while (record_keeper_exists(record) && clock_monotonic() < deadline)
        clock_sleep(MILLISECONDS(2));
}
