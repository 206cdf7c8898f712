/* Finds where each HTTP/1 request starts and ends, and which endpoint it is for. */
#include "agent/tracers/wire/http.h"

#include "agent/tracers/requests.h"
#include "agent/tracers/wire/path_text.h"

#define MAX_METHOD_LENGTH 12
#define MAX_ENDPOINT_LENGTH 200
#define BINARY_PROXY_START 16 /* a signature, two bytes of kinds, and the length of the rest */
#define FIRST_STATUS 100      /* a lower number is a status that the write has cut short */
#define SWITCHING_PROTOCOLS 101
#define FIRST_FINAL_STATUS 200

enum {
    BEFORE_REQUEST,
    IN_HEADERS,
    IN_HEADERS_OF_CHUNKS,
    BEFORE_CHUNK,
};

/* The request line may be cut off anywhere, so any prefix of one passes. */
static bool starts_request(struct slice bytes)
{
    uint32_t at = 0;
    while (at < bytes.length && bytes.bytes[at] >= 'A' && bytes.bytes[at] <= 'Z')
        at++;
    struct slice rest = slice_from(bytes, at);
    return at > 0 && at <= MAX_METHOD_LENGTH &&
           (!rest.length ||
            (rest.bytes[0] == ' ' && (rest.length == 1 || is_one_of(rest.bytes[1], "/*h"))));
}

/* A load balancer can send the client's address first, by the PROXY protocol. */
static bool is_proxy_line(struct slice line)
{
    return slice_has_prefix(line, SLICE("PROXY "));
}

uint32_t http_binary_proxy_header_size(struct slice start)
{
    if (start.length < BINARY_PROXY_START ||
        !slice_has_prefix(start, SLICE("\r\n\r\n\0\r\nQUIT\n")))
        return 0;
    const uint8_t *length = (const uint8_t *)start.bytes + BINARY_PROXY_START - 2;
    return BINARY_PROXY_START + (uint32_t)(length[0] << 8 | length[1]);
}

bool http_recognise(struct slice bytes)
{
    return starts_request(bytes) || is_proxy_line(bytes) || http_binary_proxy_header_size(bytes);
}

static struct slice take_until(struct slice *rest, const char *ends)
{
    struct slice part = {rest->bytes, 0};
    while (part.length < rest->length && !is_one_of(part.bytes[part.length], ends))
        part.length++;
    *rest = slice_from(*rest, part.length);
    return part;
}

struct endpoint {
    uint32_t length;
    char bytes[MAX_ENDPOINT_LENGTH];
};

static void put(struct endpoint *endpoint, struct slice part)
{
    for (uint32_t i = 0; i < part.length && endpoint->length < MAX_ENDPOINT_LENGTH; i++)
        endpoint->bytes[endpoint->length++] = part.bytes[i];
}

static uint32_t tally_of_endpoint(struct slice method, struct slice target, bool is_cut)
{
    struct endpoint endpoint;
    endpoint.length = 0;
    put(&endpoint, method);
    put(&endpoint, SLICE(" "));
    struct slice path = take_until(&target, "?#;");
    /* What a proxy is sent starts with a host, and maybe a password. */
    if (slice_starts_with(path, "http")) {
        take_until(&path, "/");
        path = slice_from(path, SLICE("//").length);
        take_until(&path, "/");
    }
    endpoint.length +=
        path_normalise(path, is_cut && !target.length, endpoint.bytes + endpoint.length,
                       MAX_ENDPOINT_LENGTH - endpoint.length);
    return tally_named(TALLIES_ENDPOINTS, (struct slice){endpoint.bytes, endpoint.length});
}

static bool on_request_line(const struct turn *turn)
{
    struct slice rest = turn->line;
    struct slice method = slice_take_word(&rest);
    struct slice target = slice_take_word(&rest);
    bool was_cut = turn->line.length >= LINE_SIZE - 1;
    if (!starts_request(turn->line) || !(was_cut || slice_starts_with(rest, " http/1.")))
        return false;
    uint32_t tally = tally_of_endpoint(method, target, was_cut && !rest.length);
    connection_await(turn, (struct awaited){.tally = tally});
    requests_on_request(tally, turn->transfer->fd);
    turn->stream->state = IN_HEADERS;
    turn->stream->remaining = 0;
    return true;
}

static void on_header(struct stream *stream, struct slice line)
{
    struct slice name = take_until(&line, ":");
    line = slice_from(line, 1);
    if (!name.length) {
        bool is_chunked = stream->state == IN_HEADERS_OF_CHUNKS;
        stream->skip = is_chunked ? 0 : stream->remaining;
        stream->state = is_chunked ? BEFORE_CHUNK : BEFORE_REQUEST;
    } else if (slice_is(name, "content-length")) {
        int64_t size = slice_number(slice_take_word(&line), 10);
        stream->remaining = size > 0 ? (uint64_t)size : 0;
    } else if (slice_is(name, "transfer-encoding")) {
        stream->state = IN_HEADERS_OF_CHUNKS;
    }
}

bool http_on_request(const struct turn *turn)
{
    struct stream *stream = turn->stream;
    if (stream->state == BEFORE_REQUEST)
        return !turn->line.length || is_proxy_line(turn->line) || on_request_line(turn);
    if (stream->state != BEFORE_CHUNK) {
        on_header(stream, turn->line);
        return true;
    }
    int64_t size = slice_number(turn->line, 16);
    stream->remaining = 0;
    if (size > 0)
        stream->skip = (uint64_t)size + LINE_END_SIZE;
    else
        stream->state = IN_HEADERS;
    return size >= 0;
}

/* `prefix` is in lower case. Only the first letter's case is checked, which tells it from a URL. */
static bool starts_response(const struct transfer *transfer, const char *prefix)
{
    return transfer->bytes && slice_starts_with(transfer_start(transfer), prefix) &&
           transfer->bytes[0] == 'H';
}

void http_on_unknown_output(const struct transfer *transfer)
{
    if (starts_response(transfer, "http/1."))
        requests_on_unknown_response();
}

/* Responses are not parsed: servers start each one with a write of its own. */
bool http_on_response(const struct turn *turn)
{
    struct connection *connection = turn->connection;
    const struct transfer *transfer = turn->transfer;
    /* Unicorn can send the first four bytes alone, to see whether the client is still there. */
    bool is_start = starts_response(transfer, "http");
    int64_t status =
        is_start ? slice_number(slice_from(transfer_start(transfer), SLICE("HTTP/1.1 ").length), 10)
                 : -1;
    if (status == SWITCHING_PROTOCOLS)
        turn->descriptor->protocol = PROTOCOL_IGNORED;
    else if (status >= FIRST_STATUS && status < FIRST_FINAL_STATUS)
        return true;
    uint32_t endpoint = is_start ? connection_pop(connection, turn->table) : 0;
    if (endpoint) {
        tally_add(endpoint, TALLY_CALLS, 1);
        connection->answering = endpoint;
        connection->answering_since = connection->since;
    }
    tally_add_time(connection->answering, &connection->since, transfer->span.ended);
    if (connection->answering_since && connection->since > connection->answering_since)
        tally_raise(connection->answering, TALLY_MAX_TIME,
                    connection->since - connection->answering_since);
    requests_on_response(connection->answering, transfer->fd, endpoint != 0);
    return true;
}
