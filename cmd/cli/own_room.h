/* What a command does about the memory and the tasks that it may share with a target. */
#pragma once

#include "command.h"

/* Refuses a command that would take the last tasks, and ends it if memory runs short later. */
MUST_CHECK struct error *own_room_enter(const struct command *command);
/* Should the command be ended so, `undo` is called first, in a signal handler. NULL removes it. */
void own_room_on_give_up(void (*undo)(void));
