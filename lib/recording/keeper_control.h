/* Starting a keeper, and waiting for one. */
#pragma once

#include <signal.h>

#include "recording/store.h"

/* The keeper is this program, run as `memprof keeper ID` with the tables on KEEPER_SHARED_FD. */
#define KEEPER_COMMAND "keeper"
#define KEEPER_SHARED_FD 3
/* Makes a keeper poll its target now. */
#define KEEPER_SIGNAL_POLL SIGURG

/* The recording must be in the state folder already. Saves it again with the keeper's identity. */
MUST_CHECK struct error *keeper_start(struct recording *recording, int shared_fd);
/* Whether a keeper started from here becomes a child of that process once we exit. */
bool keeper_would_be_adopted_by(pid_t pid);
/* Waits, with a timeout, for the keeper of an ended recording to save it and exit. */
void keeper_await_end(const struct recording *recording);
/* A descriptor of the shared tables that outlasts the target; -1 if the recording has no keeper. */
int keeper_open_tables(uint64_t id);
