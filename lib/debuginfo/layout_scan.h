/* The walk over DWARF entries behind dwarf_layout_query(), without its isolation. */
#pragma once

#include "debuginfo/die.h"
#include "debuginfo/dwarf_layout.h"

/* `found` must start out false. The answers are worthless if the reader ends up with an error. */
void layout_scan(struct die_reader *reader, struct layout_query *queries, size_t count,
                 size_t required);
