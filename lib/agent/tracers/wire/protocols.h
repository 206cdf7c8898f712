/* The protocols that the agent follows on sockets. docs/contributing/tracers.md says how to add
 * one. */
#pragma once

#include "agent/tracers/slice.h"

/* Which end of the connection the process is. A client sends commands, and a server reads them. */
enum side {
    SIDE_CLIENT,
    SIDE_SERVER,
};

/* What a parser is given at a time. A positive number means a binary header of that many bytes. */
#define FRAMING_LINES 0
#define FRAMING_TRANSFERS (-1) /* each read or write, as it is */
#define MEMCACHE_HEADER_SIZE 24

/*
 * PROTOCOL(name, tracer, table of tallies, side, the function that recognises a command's start,
 *          the framing and parser of commands, the framing and parser of replies)
 *
 * They are tried in this order. A parser returns false if it has lost its place in the stream.
 */
#define FOR_EACH_PROTOCOL(PROTOCOL)                                                                \
    PROTOCOL(HTTP, TRACER_REQUESTS, TALLIES_ENDPOINTS, SIDE_SERVER, http_recognise, FRAMING_LINES, \
             http_on_request, FRAMING_TRANSFERS, http_on_response)                                 \
    PROTOCOL(REDIS, TRACER_REDIS, TALLIES_REDIS, SIDE_CLIENT, redis_recognise, FRAMING_LINES,      \
             redis_on_command, FRAMING_LINES, redis_on_reply)                                      \
    PROTOCOL(MEMCACHE_BINARY, TRACER_MEMCACHE, TALLIES_MEMCACHE, SIDE_CLIENT,                      \
             memcache_binary_recognise, MEMCACHE_HEADER_SIZE, memcache_binary_on_command,          \
             MEMCACHE_HEADER_SIZE, memcache_binary_on_reply)                                       \
    PROTOCOL(MEMCACHE_TEXT, TRACER_MEMCACHE, TALLIES_MEMCACHE, SIDE_CLIENT,                        \
             memcache_text_recognise, FRAMING_LINES, memcache_text_on_command, FRAMING_LINES,      \
             memcache_text_on_reply)

#define PROTOCOL_ID(name, ...) PROTOCOL_##name,
enum protocol {
    PROTOCOL_UNKNOWN,
    PROTOCOL_IGNORED, /* until the descriptor is closed, as after an upgrade to WebSocket */
    FOR_EACH_PROTOCOL(PROTOCOL_ID) PROTOCOL_COUNT,
};
#undef PROTOCOL_ID

struct turn;

#define DECLARE_PARSERS(name, tracer, table, side, recognise, command_framing, on_command,         \
                        reply_framing, on_reply)                                                   \
    bool recognise(struct slice bytes);                                                            \
    bool on_command(const struct turn *turn);                                                      \
    bool on_reply(const struct turn *turn);
FOR_EACH_PROTOCOL(DECLARE_PARSERS)
#undef DECLARE_PARSERS
