/* The formats of memprof's output. views/report/formats.c has the properties of each. */
#pragma once

enum report_format {
    FORMAT_TEXT,
    FORMAT_YAML,
    FORMAT_JSON,
    FORMAT_STATS,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_SPEEDSCOPE,
    FORMAT_FOLDED,
};
#define FORMAT_COUNT (FORMAT_FOLDED + 1)
