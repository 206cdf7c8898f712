/* Reduces a statement to what it has in common with others of its kind, and no value. */
#pragma once

#include "agent/tracers/slice.h"

/* For text that ends with a NUL. */
#define SQL_UNMEASURED UINT64_MAX

enum sql_dialect {
    SQL_MYSQL,
    SQL_POSTGRES,
    SQL_SQLITE,
};

/* Returns the length of what it wrote. */
uint32_t sql_normalise(enum sql_dialect dialect, const char *sql, uint64_t size,
                       char out[MAX_LABEL_LENGTH]);
