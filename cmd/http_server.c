#include "command.h"
#include "serve/http_child.h"
#include "serve/server.h"

static struct error *serve(G_GNUC_UNUSED struct invocation *invocation)
{
    return http_child_run();
}

const struct command http_server_command = {
    .name = SERVER_COMMAND,
    .usage = "",
    .description = "The process that reads HTTP requests. `memprof watch --listen` starts it.",
    .run = serve,
};
