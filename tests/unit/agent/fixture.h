/* Runs the agent's code in the test's own process, on tables in ordinary memory. */
#pragma once

/* The agent's headers hide every symbol that is declared after them, so libraries come first. */
#include <pthread.h>
#include <sys/mman.h>

#include "abi/geometry.h"
#include "unit.h"

#include "agent/core/agent.h"

#define THREAD_COUNT 4

/* Lays out empty tables, as an attach does, in place of any earlier ones. */
void fixture_attach(uint64_t max_memory, uint32_t tracers);
/* Empties the tables of objects and native memory but not the tracers', as a reset can. */
void fixture_wipe(void);
/* Runs `work` on THREAD_COUNT threads at once. Each is given its number. */
void fixture_run_threads(void (*work)(int number));
