/* The choices of --by and --sort. */
#pragma once

enum report_grouping {
    BY_SITE,
    BY_CLASS,
    BY_FILE,
    BY_GEM,
    BY_APP,
    BY_STACK,
    BY_ENTRY,
    BY_REQUIRE,
};
/* As on the command line. The list ends with NULL. */
extern const char *const grouping_names[];

/* The figures that a row has. docs/reports.md defines the words. */
enum report_sort {
    SORT_ALLOCATED,
    SORT_RETAINED,
    SORT_BYTES, /* retained */
    SORT_ALLOCATED_BYTES,
    SORT_SURVIVORS,
    SORT_SURVIVOR_BYTES,
    SORT_PEAK,
};
#define SORT_COUNT (SORT_PEAK + 1)
/* As on the command line. The list ends with NULL. */
extern const char *const sort_names[];
