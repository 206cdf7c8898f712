#include <string.h>

#include "debuginfo/elf_private.h"

/* An id names a folder by its first byte and a file by the rest. */
#define MIN_BUILD_ID_BYTES 2
#define MAX_BUILD_ID_BYTES 64
#define MAX_NOTES 256

char *build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    if (size < MIN_BUILD_ID_BYTES || size > MAX_BUILD_ID_BYTES)
        return NULL;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

static void skip_padding(struct cursor *notes, const uint8_t *start, uint64_t alignment)
{
    size_t padding = (size_t)(start - notes->at) % (alignment == 8 ? 8 : 4);
    cursor_take(notes, MIN(padding, notes->left));
}

char *build_id_from_notes(struct cursor notes, uint64_t alignment)
{
    const uint8_t *start = notes.at;
    for (int i = 0; i < MAX_NOTES && notes.left; i++) {
        uint32_t owner_size = cursor_u32(&notes);
        uint32_t contents_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *owner = cursor_take(&notes, owner_size);
        skip_padding(&notes, start, alignment);
        const uint8_t *contents = cursor_take(&notes, contents_size);
        skip_padding(&notes, start, alignment);
        if (notes.overrun)
            break;
        if (type == NT_GNU_BUILD_ID && owner_size == sizeof(ELF_NOTE_GNU) &&
            memcmp(owner, ELF_NOTE_GNU, owner_size) == 0)
            return build_id_from_bytes(contents, contents_size);
    }
    return NULL;
}
