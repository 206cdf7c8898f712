#include "cli/own_room.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/draft.h"
#include "base/file.h"
#include "base/spill.h"
#include "process/room_guard.h"

static void (*volatile undo_first)(void);
static bool output_was_empty;

void own_room_on_give_up(void (*undo)(void))
{
    undo_first = undo;
}

static bool is_empty_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
           !(fcntl(fd, F_GETFL) & O_APPEND);
}

static void give_up(const struct room *room, uint64_t held)
{
    if (undo_first)
        undo_first();
    /* Half of an output is no use, and on tmpfs it would keep the group full. */
    if (output_was_empty && file_bytes_in_memory(STDOUT_FILENO) && ftruncate(STDOUT_FILENO, 0) == 0)
        lseek(STDOUT_FILENO, 0, SEEK_SET);
    char message[512];
    (void)snprintf(message, sizeof(message),
                   "%smemprof: gave up, since only %" PRIu64 " MiB of memory was left %s, and "
                   "memprof was using %" PRIu64 " MiB. Raise the limit, or run memprof outside the "
                   "group; files on tmpfs count too, so write any output to a disk\n",
                   isatty(STDERR_FILENO) ? "\r\033[K" : "", room->bytes >> 20, room->where,
                   held >> 20);
    (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(EXIT_FAILURE);
}

/* Blocks are taken before they are mapped, but a disk that copies on write needs them again. */
static void on_bus_error(int signal, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    static const char message[] =
        "memprof: gave up, since the disk with its temporary files is full or has failed. "
        "Set " SPILL_FOLDER_VARIABLE " to a folder on another disk\n";
    if (info->si_code <= 0 || !spill_has_address(info->si_addr)) {
        (void)raise(signal);
        return;
    }
    if (undo_first)
        undo_first();
    draft_abandon_current();
    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILURE);
}

static struct error *check_tasks(const struct command *command)
{
    /* A thread that holds the target or a child that reads DWARF, and then a keeper. */
    if (command == &attach_command)
        return room_check_tasks(NULL, 1, SPARE_TASKS, command->name);
    /* Those, and the watchdog of a borrowed recording. */
    if (command == &top_command || command == &leaks_command)
        return room_check_tasks(NULL, 3, SPARE_TASKS, command->name);
    if (command == &list_command || command == &merge_command)
        return NULL;
    /* The rest have one helper at a time, for a moment. */
    return room_check_tasks(NULL, 1, 1, command->name);
}

struct error *own_room_enter(const struct command *command)
{
    /* These guard their memory in their own ways. */
    if (command == &run_command || command == &watch_command || command == &keeper_command ||
        command == &http_server_command)
        return NULL;
    /* The program that `allow` becomes must inherit no limit or OOM score. */
    if (command == &allow_command)
        return NULL;
    TRY(check_tasks(command));
    output_was_empty = is_empty_file(STDOUT_FILENO);
    struct sigaction action = {.sa_sigaction = on_bus_error,
                               .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    sigaction(SIGBUS, &action, NULL);
    return room_guard_start(GUARD_ALWAYS, give_up);
}
