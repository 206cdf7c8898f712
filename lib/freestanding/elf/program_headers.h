/* Reads a module's program headers and notes. They are untrusted. */
#pragma once

#include <elf.h>

#include "base/memory_range.h"
#include "freestanding/memory_reader.h"

/* Far above any real module. */
#define MAX_PROGRAM_HEADERS 256

/* Where a module's program headers can be read, and the load bias to add to their addresses. */
struct module_place {
    uint64_t bias;
    uint64_t headers;
    uint32_t header_count;
};

/* What the program headers say. Addresses include the bias, and are 0 for a missing part. */
struct module_layout {
    uint64_t bias;
    uint64_t headers;
    uint32_t header_count;
    struct memory_range image;
    struct memory_range data;  /* from its first writable byte to its last */
    struct memory_range relro; /* the whole pages that the loader has made read-only again */
    uint64_t dynamic;
    uint64_t eh_frame_header;
};

/* From the ELF header at `elf_header`. It has no program headers if that cannot be read. */
struct module_place module_place_read(const struct memory_reader *reader, uint64_t elf_header,
                                      uint64_t bias);
/* False after the last, so that it can be a loop's condition. */
bool program_header_read(const struct memory_reader *reader, struct module_place place,
                         uint32_t index, Elf64_Phdr *header);
struct module_layout module_layout_read(const struct memory_reader *reader,
                                        struct module_place place);
/* The file part of the readable segment around `address`. It has no size if there is none. */
struct memory_range module_segment_around(const struct memory_reader *reader,
                                          struct module_place place, uint64_t address);
/* The first segment that is readable and executable, if it has only bytes from the file. */
struct memory_range module_code_segment(const struct memory_reader *reader,
                                        struct module_place place);

/* The bytes of the GNU build id, with no size if there is none. It reads only within `notes`. */
struct memory_range notes_find_build_id(const struct memory_reader *reader,
                                        struct memory_range notes, uint64_t alignment);
/* The same for all the notes that lie in a readable segment. */
struct memory_range module_find_build_id(const struct memory_reader *reader,
                                         struct module_place place);
