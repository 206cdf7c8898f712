/* dwz moves the DWARF that several modules share into one file, named by .gnu_debugaltlink. */
#pragma once

#include "debuginfo/debug_file.h"

/* Gives NULL if `image` needs no companion. One that is needed and missing is an error. */
MUST_CHECK struct error *debug_companion_find(const struct elf_image *image,
                                              const struct debug_search *search,
                                              struct debug_file **companion);
