/* Reads the shadow from outside. It keeps what it read last, so it is for one pass over a heap. */
#pragma once

#include "inject/area.h"

/* `process` is the one that has the area, or a copy of it. */
struct shadow_reader *shadow_reader_create(const struct process *process, const struct area *area);
void shadow_reader_destroy(struct shadow_reader *reader);
DEFINE_SCOPED(shadow_reader)

/* 0 if the slot has none. */
uint32_t shadow_reader_entry(struct shadow_reader *reader, uint64_t slot);
