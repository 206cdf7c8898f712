/* memcached's binary protocol. */
#include "agent/tracers/wire/connections.h"

#define MAGIC_COMMAND 0x80
#define MAGIC_REPLY 0x81
#define MAX_KEY_LENGTH 250
#define OPCODE_QUIT 0x07
#define OPCODE_STAT 0x10
#define OPCODE_QUIT_QUIETLY 0x17

enum flags {
    KEYLESS = 1,
    QUIET_IF_DONE = 2,
    QUIET_IF_ABSENT = 4,
};

static const struct opcode {
    char name[8];
    uint8_t flags;
} opcodes[] = {
    {"get", 0},
    {"set", 0},
    {"add", 0},
    {"replace", 0},
    {"delete", 0},
    {"incr", 0},
    {"decr", 0},
    {"quit", KEYLESS},
    {"flush", KEYLESS},
    {"get", QUIET_IF_ABSENT},
    {"noop", KEYLESS},
    {"version", KEYLESS},
    {"get", 0},
    {"get", QUIET_IF_ABSENT},
    {"append", 0},
    {"prepend", 0},
    {"stats", KEYLESS},
    {"set", QUIET_IF_DONE},
    {"add", QUIET_IF_DONE},
    {"replace", QUIET_IF_DONE},
    {"delete", QUIET_IF_DONE},
    {"incr", QUIET_IF_DONE},
    {"decr", QUIET_IF_DONE},
    {"quit", KEYLESS | QUIET_IF_DONE},
    {"flush", KEYLESS | QUIET_IF_DONE},
    {"append", QUIET_IF_DONE},
    {"prepend", QUIET_IF_DONE},
    {"verbose", KEYLESS},
    {"touch", 0},
    {"gat", 0},
    {"gat", QUIET_IF_ABSENT},
    {"", 0},
    {"auth", KEYLESS},
    {"auth", 0},
    {"auth", 0},
    {"gat", 0},
    {"gat", QUIET_IF_ABSENT},
};

struct header {
    uint8_t magic;
    uint8_t opcode;
    uint16_t key_size;
    uint8_t extras_size;
    uint8_t data_type;
    uint16_t status;
    uint32_t body_size;
    uint32_t opaque;
    uint64_t cas;
};

/* False if it is not a valid header. */
static bool read_header(struct slice bytes, uint8_t magic, struct header *header)
{
    if (bytes.length < MEMCACHE_HEADER_SIZE)
        return false;
    __builtin_memcpy(header, bytes.bytes, sizeof(*header));
    header->key_size = __builtin_bswap16(header->key_size);
    header->status = __builtin_bswap16(header->status);
    header->body_size = __builtin_bswap32(header->body_size);
    return header->magic == magic && header->opcode < sizeof(opcodes) / sizeof(*opcodes) &&
           *opcodes[header->opcode].name && !header->data_type &&
           header->body_size >= (uint32_t)header->key_size + header->extras_size;
}

/* A MySQL packet of 128 bytes starts with the same byte, but would have no key. */
bool memcache_binary_recognise(struct slice bytes)
{
    struct header header;
    return read_header(bytes, MAGIC_COMMAND, &header) && !header.status &&
           header.key_size <= MAX_KEY_LENGTH && header.extras_size % 4 == 0 &&
           (header.key_size ||
            (opcodes[header.opcode].flags & KEYLESS && header.body_size == header.extras_size));
}

bool memcache_binary_on_command(const struct turn *turn)
{
    struct header header;
    if (!read_header(turn->line, MAGIC_COMMAND, &header))
        return false;
    turn->stream->skip = header.body_size;
    const struct opcode *opcode = &opcodes[header.opcode];
    struct slice name = slice_of(opcode->name);
    if (header.cas && slice_is(name, "set"))
        name = SLICE("cas");
    struct awaited awaited = {.tally = tally_named(TALLIES_MEMCACHE, name), .kind = header.opcode};
    if (opcode->flags & (QUIET_IF_DONE | QUIET_IF_ABSENT))
        awaited.implied = opcode->flags & QUIET_IF_DONE ? TALLY_SUCCESS : TALLY_NOT_FOUND;
    tally_add(awaited.tally, TALLY_CALLS, 1);
    if (header.opcode != OPCODE_QUIT && header.opcode != OPCODE_QUIT_QUIETLY)
        connection_await(turn, awaited);
    return true;
}

bool memcache_binary_on_reply(const struct turn *turn)
{
    static const uint8_t responses[] = {TALLY_SUCCESS, TALLY_NOT_FOUND, TALLY_EXISTS,
                                        TALLY_ERROR,   TALLY_ERROR,     TALLY_NOT_STORED};
    struct header header;
    if (!read_header(turn->line, MAGIC_REPLY, &header))
        return false;
    const struct awaited *next;
    while ((next = connection_next(turn->connection)) && next->implied &&
           next->kind != header.opcode)
        connection_answered(turn, next->implied % TALLY_COUNTERS);

    turn->stream->skip = header.body_size;
    /* Statistics come one a reply, and then one without a key. */
    bool is_last = header.opcode != OPCODE_STAT || !header.key_size;
    if (is_last &&
        (next ? next->kind == header.opcode : !(opcodes[header.opcode].flags & ~KEYLESS)))
        turn->stream->response =
            header.status < sizeof(responses) ? responses[header.status] : TALLY_ERROR;
    return true;
}
