#include "analysis/places.h"

#include <inttypes.h>

char *text_of_place(const struct name *place, int32_t line)
{
    const char *path = place->shortened;
    if (line == 0 && (path[0] == '(' || !path[0]))
        return g_strdup(path);
    return g_strdup_printf("%s:%" PRId32, path, line);
}

char *text_of_site(const struct group *site)
{
    if (site->place == site->class_name)
        return g_strdup(site->place->shown);
    g_autofree char *place = text_of_place(site->place, site->line);
    return g_strdup_printf("%s at %s", site->class_name->shown, place);
}
