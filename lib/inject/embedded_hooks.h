/* The host's hooks on client libraries that are linked into extensions; see elf/embedded.h. */
#pragma once

#include "freestanding/elf/embedded.h"
#include "inject/remote_reader.h"

/*
 * Appends struct call_site to `sites`, for any of `tracers`. `modules` holds struct module. Gives
 * enum blind_spot for what cannot be hooked.
 */
uint32_t embedded_hooks_plan(const struct remote_reader *remote, const GArray *modules,
                             uint32_t tracers, GArray *sites);
/* All threads must be held. `*hooked` is false if its module has gone, or has no room. */
MUST_CHECK struct error *embedded_hook_apply(const struct process *process,
                                             const struct call_site *site, uint64_t stub,
                                             bool *hooked);
/* Appends struct patch for each call that is hooked, whoever did it. */
void embedded_hooks_find(const struct remote_reader *remote, GArray *hooks);
