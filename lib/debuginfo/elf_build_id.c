#include "debuginfo/elf_private.h"

/* Under .build-id/, the first byte names a folder and the rest a file, so two are needed. */
#define MIN_BUILD_ID_BYTES 2
#define MAX_BUILD_ID_BYTES 64

char *build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    if (size < MIN_BUILD_ID_BYTES || size > MAX_BUILD_ID_BYTES)
        return NULL;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

char *build_id_from_notes(struct cursor notes, uint64_t alignment)
{
    struct memory_reader memory = own_memory_reader();
    struct memory_range id = notes_find_build_id(
        &memory, (struct memory_range){(uint64_t)notes.at, notes.left}, alignment);
    return build_id_from_bytes((const uint8_t *)id.start, id.size);
}
