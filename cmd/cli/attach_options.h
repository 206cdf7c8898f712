/* The options that `attach` and `run` share. */
#pragma once

#include "cli/options.h"
#include "recording/attach.h"

#define DEFAULT_MAX_MEMORY (256ULL << 20)

/* How to record. `top` takes these too. */
extern const struct command_option recording_option_group[];
/* Those and the rest. */
extern const struct command_option attach_options[];

MUST_CHECK struct error *attach_options_parse(const struct invocation *invocation,
                                              struct attach_request *request);
