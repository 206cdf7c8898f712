#pragma once

#include "process/process.h"

/* Fails if SELinux is known to refuse the process anonymous executable memory. */
MUST_CHECK struct error *selinux_check_execmem(const struct process *process);
