/*
 * Follows the bytes on a connection. Its protocol is recognised at the start of a command or a
 * request, so one that was open before attach, or that the parser lost track of, is picked up.
 */
#pragma once

#include "agent/tracers/descriptors.h"
#include "agent/tracers/slice.h"

enum protocol {
    PROTOCOL_UNKNOWN,
    PROTOCOL_IGNORED,
    PROTOCOL_HTTP,
    PROTOCOL_REDIS,
    PROTOCOL_MEMCACHE_TEXT,
    PROTOCOL_MEMCACHE_BINARY,
};

struct transfer {
    int fd;
    bool is_output;
    struct span span;
    const char *bytes; /* NULL if they went from file to file */
    uint64_t size;
};

/* Enough for a memcached key and the numbers after it. The rest of a longer line is not kept. */
#define LINE_SIZE 400
#define MEMCACHE_HEADER_SIZE 24
#define AWAITED_RUNS 256

/* One direction. */
struct stream {
    uint64_t skip;      /* bytes before the next line */
    uint64_t remaining; /* the protocol's own */
    uint8_t state;      /* the same */
    uint8_t response;   /* unless 0, the counter for the reply that ends with the skipped bytes */
    uint32_t length;
    char line[LINE_SIZE];
};

/* Equal commands in a row that await their replies. */
struct awaited {
    uint32_t tally;
    uint16_t count;
    uint8_t kind;     /* the protocol's own */
    uint8_t unspoken; /* of a quiet command: the response that no reply stands for */
};

struct connection {
    uint32_t first; /* these only grow, and index `awaited` modulo its size */
    uint32_t end;
    uint64_t unlisted;  /* commands after those, for which there was no room */
    uint64_t since;     /* when the wait for the next reply began */
    uint32_t answering; /* HTTP: the endpoint whose response is going out */
    struct stream questions;
    struct stream replies;
    struct awaited awaited[AWAITED_RUNS];
};

_Static_assert(sizeof(struct connection) <= CONNECTION_SIZE, "the host reserves too little");

/* What a parser is given for each line, less its ending, or each header of a binary protocol. */
struct turn {
    struct connection *connection;
    struct stream *stream;
    const struct transfer *transfer;
    struct slice line;
    enum tally_table table;
};

void connection_follow(struct descriptor *descriptor, const struct transfer *transfer);
/* The connection is being closed. */
void connection_end(const struct descriptor *descriptor);

void connection_await(const struct turn *turn, struct awaited command);
/* The command that the next reply is to, or NULL. */
struct awaited *connection_next(struct connection *connection);
/* Takes it off the list, and returns its tally. */
uint32_t connection_pop(struct connection *connection, enum tally_table table);
/* The same, and counts the response and the time that was spent waiting for it. */
void connection_answered(const struct turn *turn, enum tally_counter response);

/* Each protocol says whether bytes start a command, and parses lines: false if it is lost. */
bool redis_recognise(struct slice bytes);
bool redis_on_command(const struct turn *turn);
bool redis_on_reply(const struct turn *turn);
bool memcache_text_recognise(struct slice bytes);
bool memcache_text_on_command(const struct turn *turn);
bool memcache_text_on_reply(const struct turn *turn);
bool memcache_binary_recognise(struct slice bytes);
bool memcache_binary_on_command(const struct turn *turn);
bool memcache_binary_on_reply(const struct turn *turn);
bool http_recognise(struct slice bytes);
bool http_on_request(const struct turn *turn);
