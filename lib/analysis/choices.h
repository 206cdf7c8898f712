/* The choices of --by and --sort. */
#pragma once

enum report_grouping {
    BY_SITE,
    BY_CLASS,
    BY_FILE,
    BY_GEM,
    BY_APP,
    BY_STACK,
};
/* As on the command line. The list ends with NULL. */
extern const char *const grouping_names[];

enum report_sort {
    SORT_ALLOCATED,
    SORT_RETAINED,
    SORT_BYTES,
};
#define SORT_COUNT (SORT_BYTES + 1)
