#include "command.h"

const struct command *const commands[] = {
    &leaks_command,         &heap_command,        &watch_command,
    &attach_command,        &report_command,      &detach_command,
    &reset_command,         &run_command,         &why_command,
    &dump_command,          &maps_command,        &top_command,
    &diff_command,          &merge_command,       &list_command,
    &inspect_command,       &allow_command,       &keeper_command,
    &exit_snapshot_command, &http_server_command, NULL};
