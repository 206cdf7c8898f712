/* Any text must give ordered mappings. */
#include <string.h>

#include "../support.h"
#include "process/usage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GArray) usage = usage_parse(text ? text : "");
    for (guint i = 0; i < usage->len; i++) {
        const struct mapping_usage *mapping = &g_array_index(usage, struct mapping_usage, i);
        require(mapping->start < mapping->end && (i == 0 || mapping[-1].end <= mapping->start));
        require(strlen(mapping->protection) == 4);
    }
    return 0;
}
