#include "freestanding/elf/native_module.h"

static uint64_t mix_word(uint64_t hash, uint64_t word)
{
    return (hash ^ word ^ hash >> 29) * 0xff51afd7ed558ccdU;
}

uint64_t module_headers_hash(const struct memory_reader *reader, struct module_place place)
{
    uint64_t hash = place.bias + 1;
    Elf64_Phdr header;
    for (uint32_t i = 0; program_header_read(reader, place, i, &header); i++) {
        uint64_t words[] = {(uint64_t)header.p_type << 32 | header.p_flags, header.p_vaddr,
                            header.p_filesz << 32 ^ header.p_memsz};
        for (size_t word = 0; word < sizeof(words) / sizeof(*words); word++)
            hash = mix_word(hash, words[word]);
    }
    return hash;
}

uint64_t module_build_id_hash(const struct memory_reader *reader, struct memory_range build_id)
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

bool native_module_fill(const struct memory_reader *reader, struct module_place place,
                        uint64_t secret, struct native_module *module)
{
    if (place.header_count > NATIVE_MAX_HEADERS)
        return false;
    struct memory_range image = module_layout_read(reader, place).image;
    struct memory_range build_id = module_find_build_id(reader, place);
    if (build_id.size > NATIVE_BUILD_ID_SIZE)
        build_id = (struct memory_range){0};
    if (!image.size || !memory_read(reader, build_id.start, module->build_id, build_id.size))
        return false;
    module->bias = place.bias;
    module->build_id_size = (uint8_t)build_id.size;
    module->start = image.start;
    __atomic_store_n(&module->end, image.start + image.size, __ATOMIC_RELEASE);

    struct native_module_key key = {.bias = place.bias,
                                    .headers = place.headers,
                                    .headers_hash = module_headers_hash(reader, place),
                                    .build_id_hash = module_build_id_hash(reader, build_id),
                                    .build_id_address = build_id.start,
                                    .build_id_size = (uint32_t)build_id.size,
                                    .header_count = place.header_count};
    key.seal = native_module_seal(&key, secret);
    module->key = key;
    return true;
}
