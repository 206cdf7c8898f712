#include <inttypes.h>

#include "views/report/formats.h"

struct error *stats_write(const struct report *report, FILE *out)
{
    for (guint i = 0; i < report->shown && !ferror(out); i++) {
        struct group site = ranking_group(report->groups, i);
        if (site.retained > 0)
            fprintf(out, "%" PRIu64 " %s:%" PRId32 ":%s\n", site.retained, site.place->shown,
                    site.line, site.class_name->shown);
    }
    return NULL;
}
