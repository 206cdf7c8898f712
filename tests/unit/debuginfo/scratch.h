/* Each test runs in an empty folder of its own, where it derives files from the sample modules. */
#pragma once

#include "debuginfo/debug_file.h"

#include "unit.h"

/* Adds a case whose tests run in such a folder. */
TCase *scratch_case(Suite *suite);

/* Runs a shell command, which must succeed: a missing tool fails the test. It can use $SAMPLES. */
G_GNUC_PRINTF(1, 2) void run(const char *format, ...);
/* Moves a file to where the target's filesystem keeps the debug file of that build id. */
void install_by_build_id(const char *path, const char *build_id);
/* Moves a file to where a debuginfod server keeps it, and sets DEBUGINFOD_URLS to that folder. */
void install_in_debuginfod(const char *path, const char *build_id);
void overwrite(const char *path, uint64_t offset, const void *bytes, size_t size);

MUST_CHECK struct error *try_open(const char *path, struct elf_image **image);
struct elf_image *must_open(const char *path);
/* A search in a target whose filesystem is the folder "root". */
struct debug_search search_from(const char *module_path);
