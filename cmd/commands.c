#include "command.h"

const struct command *const commands[] = {&attach_command,
                                          &report_command,
                                          &detach_command,
                                          &reset_command,
                                          &run_command,
                                          &maps_command,
                                          &top_command,
                                          &diff_command,
                                          &merge_command,
                                          &list_command,
                                          &inspect_command,
                                          &keeper_command,
                                          NULL};
