/* Finds where each HTTP/1 request starts and ends, and which endpoint it is for. */
#include "agent/tracers/requests.h"
#include "agent/tracers/wire/connections.h"
#include "agent/tracers/wire/path_text.h"

#define MAX_METHOD_LENGTH 12
#define MAX_ENDPOINT_LENGTH 200
#define LINE_END_SIZE 2

enum {
    BEFORE_REQUEST,
    IN_HEADERS,
    IN_HEADERS_OF_CHUNKS,
    BEFORE_CHUNK,
};

/* It may be cut off anywhere. */
bool http_recognise(struct slice bytes)
{
    uint32_t at = 0;
    while (at < bytes.length && bytes.bytes[at] >= 'A' && bytes.bytes[at] <= 'Z')
        at++;
    struct slice rest = slice_from(bytes, at);
    return at > 0 && at <= MAX_METHOD_LENGTH &&
           (!rest.length ||
            (rest.bytes[0] == ' ' && (rest.length == 1 || is_one_of(rest.bytes[1], "/*h"))));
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
    if (!http_recognise(turn->line) || !(was_cut || slice_starts_with(rest, " http/1.")))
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
        return !turn->line.length || on_request_line(turn);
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
