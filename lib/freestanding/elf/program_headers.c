#include "freestanding/elf/program_headers.h"

#include <linux/elf.h>

#define SEGMENT_UNWIND_HEADER 0x6474e550
#define NOTE_BUILD_ID 3
#define NOTE_OWNER_GNU 0x554e47
#define MAX_NOTES 16

static bool read_header(const struct memory_reader *reader, struct module_place place,
                        uint32_t index, Elf64_Phdr *header)
{
    return index < place.header_count && index < NATIVE_MAX_HEADERS &&
           memory_read(reader, place.headers + index * sizeof(*header), header, sizeof(*header));
}

static uint64_t mix_word(uint64_t hash, uint64_t word)
{
    return (hash ^ word ^ hash >> 29) * 0xff51afd7ed558ccdU;
}

uint64_t module_headers_hash(const struct memory_reader *reader, struct module_place place)
{
    uint64_t hash = place.bias + 1;
    Elf64_Phdr header;
    for (uint32_t i = 0; read_header(reader, place, i, &header); i++) {
        uint64_t words[] = {(uint64_t)header.p_type << 32 | header.p_flags, header.p_vaddr,
                            header.p_filesz << 32 ^ header.p_memsz};
        for (size_t word = 0; word < sizeof(words) / sizeof(*words); word++)
            hash = mix_word(hash, words[word]);
    }
    return hash;
}

/* The readable segment around an address of the file. It has no size if there is none. */
static struct linked_range segment_around(const struct memory_reader *reader,
                                          struct module_place place, uint64_t address)
{
    Elf64_Phdr header;
    for (uint32_t i = 0; read_header(reader, place, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_flags & PF_R &&
            address - header.p_vaddr < header.p_filesz)
            return (struct linked_range){place.bias + header.p_vaddr, header.p_filesz};
    }
    return (struct linked_range){0};
}

static struct linked_range find_build_id(const struct memory_reader *reader,
                                         struct module_place place, const Elf64_Phdr *notes)
{
    struct linked_range segment = segment_around(reader, place, notes->p_vaddr);
    uint64_t at = place.bias + notes->p_vaddr, end = at + notes->p_filesz;
    uint64_t padding = notes->p_align == 8 ? 7 : 3;
    struct {
        uint32_t name_size, size, type, name;
    } note;
    for (int count = 0;
         count < MAX_NOTES && at < end && end - at > sizeof(note) &&
         linked_range_has(segment, end - 1) && memory_read(reader, at, &note, sizeof(note));
         count++) {
        uint64_t body = (at + sizeof(Elf64_Nhdr) + note.name_size + padding) & ~padding;
        if (note.type == NOTE_BUILD_ID && note.name == NOTE_OWNER_GNU &&
            note.size <= NATIVE_BUILD_ID_SIZE && body + note.size <= end)
            return (struct linked_range){body, note.size};
        at = (body + note.size + padding) & ~padding;
    }
    return (struct linked_range){0};
}

bool module_parts_read(const struct memory_reader *reader, struct module_place place,
                       struct module_parts *parts)
{
    *parts = (struct module_parts){.start = UINT64_MAX};
    Elf64_Phdr header;
    for (uint32_t i = 0; read_header(reader, place, i, &header); i++) {
        uint64_t address = place.bias + header.p_vaddr;
        if (header.p_type == PT_LOAD && header.p_memsz) {
            parts->start = address < parts->start ? address : parts->start;
            parts->end =
                address + header.p_memsz > parts->end ? address + header.p_memsz : parts->end;
        } else if (header.p_type == PT_NOTE && !parts->build_id.size) {
            parts->build_id = find_build_id(reader, place, &header);
        } else if (header.p_type == SEGMENT_UNWIND_HEADER) {
            struct linked_range segment = segment_around(reader, place, header.p_vaddr);
            parts->tables = (struct unwind_tables){(const uint8_t *)segment.start, segment.start,
                                                   segment.size, address};
        }
    }
    return parts->start < parts->end;
}

bool native_module_fill(const struct memory_reader *reader, struct module_place place,
                        struct native_module *module)
{
    struct module_parts parts;
    if (place.header_count > NATIVE_MAX_HEADERS || !module_parts_read(reader, place, &parts) ||
        !memory_read(reader, parts.build_id.start, module->build_id, parts.build_id.size))
        return false;
    module->bias = place.bias;
    module->build_id_size = (uint8_t)parts.build_id.size;
    module->start = parts.start;
    __atomic_store_n(&module->end, parts.end, __ATOMIC_RELEASE);
    return true;
}

uint64_t module_build_id_hash(const struct memory_reader *reader, struct linked_range build_id)
{
    uint64_t words[NATIVE_BUILD_ID_SIZE / sizeof(uint64_t)] = {0};
    uint64_t hash = 0;
    if (build_id.size > sizeof(words) || !memory_read(reader, build_id.start, words, build_id.size))
        return 0;
    for (size_t word = 0; word < sizeof(words) / sizeof(*words); word++)
        hash = mix_word(hash, words[word]);
    return hash;
}

uint64_t native_module_seal(const struct native_module_key *key, uint64_t secret)
{
    uint64_t words[] = {key->bias,
                        key->headers,
                        key->headers_hash,
                        key->build_id_hash,
                        key->build_id_address,
                        (uint64_t)key->build_id_size << 32 | key->header_count};
    uint64_t hash = 0;
    for (size_t word = 0; word < sizeof(words) / sizeof(*words); word++)
        hash = mix_word(hash + secret, words[word]);
    return mix_word(hash, secret);
}

struct native_module_key native_module_key_of(const struct memory_reader *reader,
                                              struct module_place place, uint64_t secret)
{
    struct module_parts parts;
    if (!module_parts_read(reader, place, &parts))
        return (struct native_module_key){0};
    struct native_module_key key = {.bias = place.bias,
                                    .headers = place.headers,
                                    .headers_hash = module_headers_hash(reader, place),
                                    .build_id_hash = module_build_id_hash(reader, parts.build_id),
                                    .build_id_address = parts.build_id.start,
                                    .build_id_size = (uint32_t)parts.build_id.size,
                                    .header_count = place.header_count};
    key.seal = native_module_seal(&key, secret);
    return key;
}
