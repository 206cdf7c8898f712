/* The ptrace steps that making a copy and running code in it are built from. */
#pragma once

#include "snapshot/copy.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

MUST_CHECK struct error *copy_stop_guard(struct copy *copy);
/* Says why the copy is gone. */
MUST_CHECK struct error *copy_ended_error(struct copy *copy);
uint64_t copy_cpu_used(const struct copy *copy);
/* At most so much memory has become the copy's own by its touching it. */
uint64_t copy_bytes_faulted(const struct copy *copy);

/* These two give the stop's signal, or 0 for a stop that memprof asked for. */
MUST_CHECK struct error *copy_await_stop(struct copy *copy, uint64_t cpu_limit, int *signal);
MUST_CHECK struct error *copy_resume(struct copy *copy, int request, int *signal);

MUST_CHECK struct error *copy_jump(struct copy *copy, struct registers registers, uint64_t address);
MUST_CHECK struct error *copy_read_registers(struct copy *copy, struct registers *registers);
/* Leaves the registers as they are after the call. */
MUST_CHECK struct error *copy_make_call(struct copy *copy, struct registers *registers,
                                        const struct remote_call *call);
