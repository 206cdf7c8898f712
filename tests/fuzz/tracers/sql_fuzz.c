/* Normalises any bytes as each dialect's SQL, with a size and with a NUL. */
#include <string.h>

#include "../support.h"
#include "agent/tracers/sql_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *terminated = g_strndup((const char *)data, size);
    g_autofree char *exact = g_strdup(terminated);
    g_autofree char *out = g_malloc(MAX_LABEL_LENGTH);
    for (enum sql_dialect dialect = SQL_MYSQL; dialect <= SQL_SQLITE; dialect++) {
        uint32_t length = sql_normalise(dialect, (const char *)data, size, out);
        require(length <= MAX_LABEL_LENGTH && !memchr(out, 0, length));
        require(sql_normalise(dialect, exact ? exact : "", SQL_UNMEASURED, out) <=
                MAX_LABEL_LENGTH);
    }
    return 0;
}
