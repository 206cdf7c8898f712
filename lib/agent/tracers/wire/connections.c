#include "agent/tracers/wire/connections.h"

#include "agent/core/tables.h"
#include "agent/tracers/requests.h"
#include "agent/tracers/threads.h"

static struct connection *connection_of(const struct descriptor *descriptor)
{
    uint64_t index = descriptor->connection & (TRACES.connections.capacity - 1);
    return (struct connection *)(TRACES.connections.start + index * CONNECTION_SIZE);
}

static enum tally_table table_of(enum protocol protocol)
{
    if (protocol == PROTOCOL_HTTP)
        return TALLIES_ENDPOINTS;
    return protocol == PROTOCOL_REDIS ? TALLIES_REDIS : TALLIES_MEMCACHE;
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
    /* A read can begin long before there is anything to read. */
    if (!runs && !connection->unlisted)
        connection->since = turn->transfer->is_output ? span->began : span->ended;

    command.count = 1;
    if (!connection->unlisted && runs && last->tally == command.tally &&
        last->kind == command.kind && last->unspoken == command.unspoken &&
        last->count < UINT16_MAX)
        last->count++;
    else if (!connection->unlisted && runs < AWAITED_RUNS)
        connection->awaited[connection->end++ % AWAITED_RUNS] = command;
    else if (!command.unspoken)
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
    bool is_output = turn->transfer->is_output;
    switch (protocol) {
    case PROTOCOL_HTTP:
        return http_on_request(turn);
    case PROTOCOL_REDIS:
        return is_output ? redis_on_command(turn) : redis_on_reply(turn);
    case PROTOCOL_MEMCACHE_TEXT:
        return is_output ? memcache_text_on_command(turn) : memcache_text_on_reply(turn);
    default:
        return is_output ? memcache_binary_on_command(turn) : memcache_binary_on_reply(turn);
    }
}

/* Moves bytes into the stream's line, and sets `line` once that is whole. Returns how many. */
static uint64_t collect(struct stream *stream, bool is_binary, const char *bytes, uint64_t size,
                        struct slice *line)
{
    uint32_t length = stream->length < LINE_SIZE ? stream->length : LINE_SIZE;
    for (uint64_t at = 0; at < size; at++) {
        bool ends = !is_binary && bytes[at] == '\n';
        if (!ends && length < LINE_SIZE)
            stream->line[length++] = bytes[at];
        if (ends || (is_binary && length >= MEMCACHE_HEADER_SIZE)) {
            length -= ends && length && stream->line[length - 1] == '\r';
            *line = (struct slice){stream->line, length};
            stream->length = 0;
            return at + 1;
        }
    }
    stream->length = length;
    return size;
}

static bool feed(enum protocol protocol, struct turn *turn)
{
    struct stream *stream = turn->stream;
    const struct transfer *transfer = turn->transfer;
    for (uint64_t at = 0; at < transfer->size;) {
        uint64_t left = transfer->size - at;
        uint64_t skipped = stream->skip < left ? stream->skip : left;
        turn->line.bytes = NULL;
        stream->skip -= skipped;
        at += skipped;
        if (!skipped && transfer->bytes)
            at += collect(stream, protocol == PROTOCOL_MEMCACHE_BINARY, transfer->bytes + at, left,
                          &turn->line);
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
    struct slice start = {transfer->bytes, transfer->size < LINE_SIZE ? transfer->size : LINE_SIZE};
    if (!transfer->bytes || (transfer->is_output && descriptor->accepted))
        return PROTOCOL_UNKNOWN;
    if (!transfer->is_output)
        return tracing(TRACER_REQUESTS) && http_recognise(start) ? PROTOCOL_HTTP : PROTOCOL_UNKNOWN;
    if (tracing(TRACER_REDIS) && redis_recognise(start))
        return PROTOCOL_REDIS;
    if (tracing(TRACER_MEMCACHE) && memcache_binary_recognise(start))
        return PROTOCOL_MEMCACHE_BINARY;
    return tracing(TRACER_MEMCACHE) && memcache_text_recognise(start) ? PROTOCOL_MEMCACHE_TEXT
                                                                      : PROTOCOL_UNKNOWN;
}

static void begin(struct descriptor *descriptor, enum protocol protocol)
{
    if (!descriptor->connection)
        descriptor->connection = take_budgeted(&trace_scratch()->connections_used, 1,
                                               (uint32_t)TRACES.connections.capacity,
                                               CONNECTION_SIZE, PRIORITY_RESERVED);
    if (!descriptor->connection) {
        trace_crowded(protocol == PROTOCOL_HTTP    ? TRACER_REQUESTS
                      : protocol == PROTOCOL_REDIS ? TRACER_REDIS
                                                   : TRACER_MEMCACHE);
        return;
    }
    struct connection *connection = connection_of(descriptor);
    __builtin_memset(connection, 0, offsetof(struct connection, questions.line));
    __builtin_memset(&connection->replies, 0, offsetof(struct stream, line));
    descriptor->protocol = protocol;
}

void connection_follow(struct descriptor *descriptor, const struct transfer *transfer)
{
    /* Its calls are counted as calls, and it finishes whatever was under way. */
    if (tracing(TRACER_MEMCACHE) && this_thread()->in_libmemcached) {
        descriptor->protocol = PROTOCOL_UNKNOWN;
        return;
    }
    enum protocol protocol = descriptor->protocol;
    enum protocol found = protocol ? PROTOCOL_UNKNOWN : recognise(descriptor, transfer);
    if (found)
        begin(descriptor, found);
    protocol = descriptor->protocol;
    struct connection *connection = protocol ? connection_of(descriptor) : NULL;

    if (transfer->is_output && (protocol == PROTOCOL_HTTP || !protocol)) {
        if (tracing(TRACER_REQUESTS) && !requests_on_output(connection, transfer))
            descriptor->protocol = PROTOCOL_IGNORED;
    } else if (protocol > PROTOCOL_IGNORED) {
        bool asks = transfer->is_output || protocol == PROTOCOL_HTTP;
        struct turn turn = {.connection = connection,
                            .stream = asks ? &connection->questions : &connection->replies,
                            .transfer = transfer,
                            .table = table_of(protocol)};
        if (!feed(protocol, &turn))
            descriptor->protocol = PROTOCOL_UNKNOWN;
    }
}

/* A client that gives up waiting closes the connection, and that wait is worth knowing about. */
void connection_end(const struct descriptor *descriptor)
{
    struct connection *connection = connection_of(descriptor);
    const struct awaited *next =
        descriptor->protocol > PROTOCOL_HTTP ? connection_next(connection) : NULL;
    if (next && !next->unspoken) {
        tally_add(next->tally, TALLY_ERROR, 1);
        tally_add_time(next->tally, &connection->since, trace_clock());
    }
}
