#include "agent/tracers/wire/connections.h"

#include "agent/core/tables.h"
#include "agent/tracers/threads.h"
#include "agent/tracers/wire/http.h"
#include "agent/tracers/wire/unreadable.h"

/* The agent has no relocations, so this table has no pointers, and parse() calls the parsers. */
#define DESCRIBE(name, tracer, table, side, recognise, command_framing, on_command, reply_framing, \
                 on_reply)                                                                         \
    [PROTOCOL_##name] = {tracer, table, side, command_framing, reply_framing},
static const struct protocol_traits {
    uint32_t tracer;
    enum tally_table table;
    enum side side;
    int command_framing;
    int reply_framing;
} protocols[PROTOCOL_COUNT] = {FOR_EACH_PROTOCOL(DESCRIBE)};

static bool is_followed(enum protocol protocol)
{
    return protocol > PROTOCOL_IGNORED && protocol < PROTOCOL_COUNT;
}

static bool carries_commands(enum protocol protocol, const struct transfer *transfer)
{
    return transfer->is_output == (protocols[protocol].side == SIDE_CLIENT);
}

static struct connection *connection_of(const struct descriptor *descriptor)
{
    uint64_t index = descriptor->connection & (TRACES.connections.capacity - 1);
    return (struct connection *)(TRACES.connections.start + index * CONNECTION_SIZE);
}

struct awaited *connection_next(struct connection *connection)
{
    uint32_t first = connection->first;
    return first == connection->end ? NULL : &connection->awaited[first % AWAITED_RUNS];
}

void connection_await(const struct turn *turn, struct awaited command)
{
    struct connection *connection = turn->connection;
    const struct span *span = &turn->transfer->span;
    uint32_t runs = connection->end - connection->first;
    struct awaited *last = &connection->awaited[(connection->end - 1) % AWAITED_RUNS];
    /* A server's clock starts when its read returns, since the read may have waited for long. */
    if (!runs && !connection->unlisted)
        connection->since = turn->transfer->is_output ? span->began : span->ended;

    command.count = 1;
    if (!connection->unlisted && runs && last->tally == command.tally &&
        last->kind == command.kind && last->implied == command.implied && last->count < UINT16_MAX)
        last->count++;
    else if (!connection->unlisted && runs < AWAITED_RUNS)
        connection->awaited[connection->end++ % AWAITED_RUNS] = command;
    else if (!command.implied)
        connection->unlisted++;
}

uint32_t connection_pop(struct connection *connection, enum tally_table table)
{
    struct awaited *next = connection_next(connection);
    if (next) {
        connection->first += --next->count == 0;
        return next->tally;
    }
    if (!connection->unlisted)
        return 0;
    connection->unlisted--;
    return table;
}

void connection_answered(const struct turn *turn, enum tally_counter response)
{
    struct connection *connection = turn->connection;
    uint32_t tally = connection_pop(connection, turn->table);
    tally_add(tally, response, 1);
    tally_add_time(tally, &connection->since, turn->transfer->span.ended);
}

static bool parse(enum protocol protocol, const struct turn *turn)
{
#define PARSE(name, tracer, table, side, recognise, command_framing, on_command, reply_framing,    \
              on_reply)                                                                            \
    case PROTOCOL_##name:                                                                          \
        return carries_commands(protocol, turn->transfer) ? on_command(turn) : on_reply(turn);

    switch (protocol) {
        FOR_EACH_PROTOCOL(PARSE)
    default:
        return false;
    }
}

/* Moves bytes into the stream's line, and sets `line` once that is whole. Returns how many. */
static uint64_t collect(struct stream *stream, int framing, const char *bytes, uint64_t size,
                        struct slice *line)
{
    uint32_t length = stream->length < LINE_SIZE ? stream->length : LINE_SIZE;
    for (uint64_t at = 0; at < size; at++) {
        bool ends = framing == FRAMING_LINES && bytes[at] == '\n';
        if (!ends && length < LINE_SIZE)
            stream->line[length++] = bytes[at];
        if (ends || (framing != FRAMING_LINES && length >= (uint32_t)framing)) {
            length -= ends && length && stream->line[length - 1] == '\r';
            *line = (struct slice){stream->line, length};
            stream->length = 0;
            return at + 1;
        }
    }
    stream->length = length;
    return size;
}

/* Cuts a transfer into the parser's units. False if the parser has lost its place. */
static bool feed(enum protocol protocol, int framing, struct turn *turn)
{
    if (framing == FRAMING_TRANSFERS)
        return parse(protocol, turn);
    struct stream *stream = turn->stream;
    const struct transfer *transfer = turn->transfer;
    for (uint64_t at = 0; at < transfer->size;) {
        uint64_t left = transfer->size - at;
        uint64_t skipped = stream->skip < left ? stream->skip : left;
        turn->line.bytes = NULL;
        stream->skip -= skipped;
        at += skipped;
        if (!skipped && transfer->bytes)
            at += collect(stream, framing, transfer->bytes + at, left, &turn->line);
        else if (!skipped)
            return false;
        if (turn->line.bytes && !parse(protocol, turn))
            return false;
        uint8_t response = stream->response;
        if (!stream->skip && response && response < TALLY_COUNTERS) {
            stream->response = 0;
            connection_answered(turn, response);
        }
    }
    return true;
}

static enum protocol recognise(const struct descriptor *descriptor, const struct transfer *transfer)
{
    /* Whatever a server writes to a client that it accepted, it is no command. */
    if (!transfer->bytes || (transfer->is_output && descriptor->accepted))
        return PROTOCOL_UNKNOWN;
#define RECOGNISE(name, tracer, table, side, starts_command, ...)                                  \
    if (tracing(tracer) && carries_commands(PROTOCOL_##name, transfer) &&                          \
        starts_command(transfer_start(transfer)))                                                  \
        return PROTOCOL_##name;

    FOR_EACH_PROTOCOL(RECOGNISE)
    return PROTOCOL_UNKNOWN;
}

static void begin(struct descriptor *descriptor, enum protocol protocol)
{
    if (!descriptor->connection)
        descriptor->connection = take_budgeted(&trace_scratch()->connections_used, 1,
                                               (uint32_t)TRACES.connections.capacity,
                                               CONNECTION_SIZE, PRIORITY_RESERVED);
    if (!descriptor->connection) {
        trace_crowded(protocols[protocol].tracer);
        return;
    }
    struct connection *connection = connection_of(descriptor);
    __builtin_memset(connection, 0, offsetof(struct connection, commands.line));
    __builtin_memset(&connection->replies, 0, offsetof(struct stream, line));
    descriptor->protocol = protocol;
}

void connection_follow(struct descriptor *descriptor, const struct transfer *transfer)
{
    /* libmemcached's commands are counted at the call, and it drains any pending replies. */
    if (tracing(TRACER_MEMCACHE) && this_thread()->in_libmemcached) {
        descriptor->protocol = PROTOCOL_UNKNOWN;
        return;
    }
    if (!descriptor->protocol && is_unreadable(descriptor, transfer))
        return;
    enum protocol found = descriptor->protocol ? PROTOCOL_UNKNOWN : recognise(descriptor, transfer);
    if (found)
        begin(descriptor, found);
    enum protocol protocol = descriptor->protocol;
    if (!protocol && transfer->is_output && tracing(TRACER_REQUESTS))
        http_on_unknown_output(transfer);
    if (!is_followed(protocol))
        return;

    const struct protocol_traits *traits = &protocols[protocol];
    struct connection *connection = connection_of(descriptor);
    bool is_command = carries_commands(protocol, transfer);
    struct turn turn = {.descriptor = descriptor,
                        .connection = connection,
                        .stream = is_command ? &connection->commands : &connection->replies,
                        .transfer = transfer,
                        .table = traits->table};
    if (found == PROTOCOL_HTTP)
        turn.stream->skip = http_binary_proxy_header_size(transfer_start(transfer));
    if (!feed(protocol, is_command ? traits->command_framing : traits->reply_framing, &turn))
        descriptor->protocol = PROTOCOL_UNKNOWN;
}

/* A client that times out closes the connection, so that counts as an error, with its time. */
void connection_end(const struct descriptor *descriptor)
{
    struct connection *connection = connection_of(descriptor);
    enum protocol protocol = descriptor->protocol;
    bool is_client = is_followed(protocol) && protocols[protocol].side == SIDE_CLIENT;
    const struct awaited *next = is_client ? connection_next(connection) : NULL;
    if (next && !next->implied) {
        tally_add(next->tally, TALLY_ERROR, 1);
        tally_add_time(next->tally, &connection->since, trace_clock());
    }
}
