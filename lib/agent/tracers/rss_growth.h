#pragma once

#include "agent/tracers/threads.h"

/* The bytes by which this thread has made the process's RSS grow since it last asked. */
uint64_t rss_growth_of(struct thread_state *thread);
