/* The work of source_lookup() that reads untrusted input, for an isolated job. */
#pragma once

#include "debuginfo/die.h"
#include "debuginfo/source_lookup.h"

/* Gives frames to the places that the DWARF describes. Their names are not yet demangled. */
void source_scan(struct die_reader *reader, GArray *places);
