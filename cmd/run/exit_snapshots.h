/* For `run --gc`: has processes wait at their exit, and starts a helper for each that does. */
#pragma once

#include "base/scope.h"
#include "command.h"

#define EXIT_SNAPSHOT_COMMAND "exit-snapshot"

struct exit_snapshots;

/* The helpers get the invocation's --verbose and overrides. */
struct exit_snapshots *exit_snapshots_create(const struct invocation *invocation);
/* Waits for the helper, if there is one. */
void exit_snapshots_destroy(struct exit_snapshots *snapshots);

/* Does nothing unless the process is being recorded. */
void exit_snapshots_add(struct exit_snapshots *snapshots, pid_t pid);
/* Call it every few milliseconds. */
void exit_snapshots_poll(struct exit_snapshots *snapshots);
bool exit_snapshots_is_helper(const struct exit_snapshots *snapshots, pid_t pid);
/* To be told of each child that has been reaped. */
void exit_snapshots_note_end(struct exit_snapshots *snapshots, pid_t pid);
