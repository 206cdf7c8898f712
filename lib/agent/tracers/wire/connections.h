/*
 * Follows the bytes on a connection. Its protocol is recognised at the start of a command or a
 * request, so one that was open before attach, or that the parser lost track of, is picked up.
 */
#pragma once

#include "agent/tracers/descriptors.h"
#include "agent/tracers/wire/protocols.h"

struct transfer {
    int fd;
    bool is_output;
    struct span span;
    const char *bytes; /* NULL if they went from file to file */
    uint64_t size;
};

/* Enough for a memcached key and the numbers after it. The rest of a longer line is not kept. */
#define LINE_SIZE 400
#define LINE_END_SIZE 2
#define AWAITED_RUNS 256

/* The start of a transfer that has bytes: as much as is needed to recognise it. */
static inline struct slice transfer_start(const struct transfer *transfer)
{
    return (struct slice){transfer->bytes, transfer->size < LINE_SIZE ? transfer->size : LINE_SIZE};
}

/* The parser's state for one direction of a connection. */
struct stream {
    uint64_t skip;      /* bytes before the next line */
    uint64_t remaining; /* for the parser's own use */
    uint8_t state;      /* likewise */
    uint8_t response;   /* unless 0, the counter for the reply that ends with the skipped bytes */
    uint32_t length;
    char line[LINE_SIZE];
};

/* Equal commands in a row that await their replies. */
struct awaited {
    uint32_t tally;
    uint16_t count;
    uint8_t kind;    /* for the parser's own use */
    uint8_t implied; /* for a quiet command, the response to count if no reply comes; else 0 */
};

struct connection {
    uint32_t first; /* these only grow, and index `awaited` modulo its size */
    uint32_t end;
    uint64_t unlisted;        /* commands after those, for which there was no room */
    uint64_t since;           /* when the wait for the next reply began */
    uint64_t answering_since; /* HTTP: when the wait for the response below began */
    uint32_t answering;       /* HTTP: the endpoint whose response is going out */
    struct stream commands;
    struct stream replies;
    struct awaited awaited[AWAITED_RUNS];
};

_Static_assert(sizeof(struct connection) <= CONNECTION_SIZE, "the host reserves too little");

/* What a parser is given. `line` is a line without its ending, or a binary header. */
struct turn {
    struct descriptor *descriptor;
    struct connection *connection;
    struct stream *stream;
    const struct transfer *transfer;
    struct slice line;
    enum tally_table table;
};

void connection_follow(struct descriptor *descriptor, const struct transfer *transfer);
/* The connection is being closed. */
void connection_end(const struct descriptor *descriptor);

/* Queues a command until its reply comes. */
void connection_await(const struct turn *turn, struct awaited command);
/* The oldest command that awaits its reply, or NULL. */
struct awaited *connection_next(struct connection *connection);
/* Removes that command and returns its tally: 0 if there is none, `table` if it was unlisted. */
uint32_t connection_pop(struct connection *connection, enum tally_table table);
/* The same, and counts the response and the time that was spent waiting for it. */
void connection_answered(const struct turn *turn, enum tally_counter response);
