/* The host's side of struct exit_wait. */
#pragma once

#include "recording/live.h"

/* Has the process wait at its exit, or wait longer. Each call needs another `lease`, but not 0. */
MUST_CHECK struct error *exit_wait_renew(const struct live *live, uint32_t lease);
bool exit_wait_has_begun(const struct live *live);
void exit_wait_release(const struct live *live);
