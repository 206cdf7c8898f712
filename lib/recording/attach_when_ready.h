#pragma once

#include "recording/attach.h"

/* recording_attach() for a process that may still be starting. It is left open and locked. */
MUST_CHECK struct error *attach_when_ready(pid_t pid, const struct attach_request *request,
                                           struct process **attached, struct recording **recording);
