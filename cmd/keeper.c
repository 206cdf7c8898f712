#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "command.h"
#include "keeper/keeper_log.h"
#include "keeper/keeper_process.h"
#include "process/room_guard.h"
#include "recording/keeper_control.h"

/* The recording goes on in the target, and `report` says that the keeper is gone. */
static void give_up(G_GNUC_UNUSED const struct room *room, G_GNUC_UNUSED uint64_t held)
{
    keeper_log_last_words("the keeper ended, since its control group had too little memory left\n");
    _exit(EXIT_FAILURE);
}

static struct error *keep(struct invocation *invocation)
{
    if (fcntl(KEEPER_SHARED_FD, F_GET_SEALS) < 0)
        return error_of_kind(ERROR_USAGE, "only `memprof attach` can start a keeper");
    fcntl(KEEPER_SHARED_FD, F_SETFD, FD_CLOEXEC);
    closefrom(KEEPER_SHARED_FD + 1);
    prctl(PR_SET_NAME, "memprof-keeper");
    TRY(room_guard_start(GUARD_WHILE_WORKING, give_up));

    /* It must not keep a filesystem busy, so it leaves the folder that a relative path is from. */
    g_autofree char *folder = store_folder();
    g_setenv("MEMPROF_HOME", folder, TRUE);
    if (chdir("/") != 0)
        return error_from_errno("cannot change to /");
    return keeper_run(g_ascii_strtoull(invocation->operands[0], NULL, 16), KEEPER_SHARED_FD);
}

const struct command keeper_command = {
    .name = KEEPER_COMMAND,
    .usage = "ID",
    .description = "The background process of a recording. `memprof attach` starts it.",
    .min_operands = 1,
    .max_operands = 1,
    .run = keep,
};
