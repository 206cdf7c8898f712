#include "debuginfo/debug_link.h"

#include <limits.h>
#include <string.h>

#include "debuginfo/elf_file.h"

static const char *take_name(struct cursor *link)
{
    size_t length = link->left ? strnlen((const char *)link->at, link->left) : 0;
    return length > 0 && length < PATH_MAX ? (const char *)cursor_take(link, length + 1) : NULL;
}

const char *debug_link_name(const struct elf_image *image, uint32_t *crc)
{
    struct cursor link = elf_image_section(image, ".gnu_debuglink");
    const char *name = take_name(&link);
    if (!name || strchr(name, '/'))
        return NULL;
    size_t padding = -(strlen(name) + 1) % sizeof(*crc);
    cursor_take(&link, padding);
    *crc = cursor_u32(&link);
    return link.overrun ? NULL : name;
}

const char *debug_link_companion_path(const struct elf_image *image, char **build_id)
{
    struct cursor link = elf_image_section(image, ".gnu_debugaltlink");
    const char *path = take_name(&link);
    *build_id = path ? build_id_from_bytes(link.at, link.left) : NULL;
    return *build_id ? path : NULL;
}
