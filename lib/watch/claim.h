/*
 * A watch's claim on a process, which ends with the watch however that ends; and taking over what
 * a watch that was killed has left.
 */
#pragma once

#include "keeper/keeper.h"

/* False if another watch has it. The claim lasts as long as the descriptor. */
bool claim(int fd);
/*
 * Makes a keeper for the watch's recording in `live`, and then takes `*process`, which must be
 * claimed. Leaves `*keeper` NULL if another watch has the recording.
 */
MUST_CHECK struct error *claim_recording(struct process **process, const struct live *live,
                                         struct keeper **keeper);
/* Gives a keeper (struct keeper *) for each process that ended after its watch was killed. */
GPtrArray *claim_the_dead(void);
