/* The handlers that abi/hooks.h lists. */
#pragma once

#include "agent/core/agent.h"

VALUE agent_allocated(VALUE object);
uint64_t agent_allocated_into(uint64_t result, const VALUE *object);
void agent_signal_action(int signal, uint64_t action, uint64_t old_action);
void agent_locating_object(VALUE object);
void agent_recycling(VALUE object);
void agent_marking(void);
void agent_collecting(void);
void agent_collected(void);
void agent_transient_request(VALUE object, uint64_t size);
void agent_vm_exiting(void);
void agent_forked(void);
void agent_executing(void);
void agent_write_barrier(VALUE holder, VALUE value);
void agent_appending(VALUE holder);
void agent_setting(VALUE holder, uint64_t key, VALUE value);

/* For a new object that its stub has counted, if the sparse shadow watches its slot. */
VALUE agent_slot_reused(VALUE object);

/* The import stubs call these two directly. */
void agent_imported(struct hooked_call *call);
/* Makes a call of the VM to malloc(), calloc(), realloc() or free(), and returns its result. */
uint64_t agent_buffer_call(uint64_t first, uint64_t second, const struct binding *binding,
                           uint64_t return_address);
