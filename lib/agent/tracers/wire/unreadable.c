#include "agent/tracers/wire/unreadable.h"

/* From RFC 8446. A record starts with its type, a version and its length. */
#define TLS_HEADER_SIZE 5
#define TLS_HANDSHAKE 22
#define TLS_APPLICATION_DATA 23
#define TLS_MAX_RECORD_SIZE (16384 + 2048)
#define TLS_CLIENT_HELLO 1

#define PASSENGER_LENGTH_SIZE 4

static bool starts_tls_record(struct slice start)
{
    const uint8_t *header = (const uint8_t *)start.bytes;
    if (start.length < TLS_HEADER_SIZE)
        return false;
    uint32_t size = (uint32_t)(header[3] << 8 | header[4]);
    return (header[0] == TLS_HANDSHAKE || header[0] == TLS_APPLICATION_DATA) && header[1] == 3 &&
           header[2] >= 1 && header[2] <= 3 && size && size <= TLS_MAX_RECORD_SIZE;
}

/* A connection's first record is from the client. OpenSSL may read its header alone. */
static enum tls_role role_from(const struct transfer *transfer, struct slice start)
{
    if (start.bytes[0] != TLS_HANDSHAKE ||
        (start.length > TLS_HEADER_SIZE && start.bytes[TLS_HEADER_SIZE] != TLS_CLIENT_HELLO))
        return TLS_EITHER;
    return transfer->is_output              ? TLS_CLIENT
           : start.length > TLS_HEADER_SIZE ? TLS_SERVER
                                            : TLS_EITHER;
}

/* Passenger sends an application a length, and then CGI variables that each end with a NUL. */
static bool is_passenger_session(struct slice start)
{
    struct slice first = SLICE("REQUEST_URI\0");
    return slice_has_prefix(start, first) ||
           slice_has_prefix(slice_from(start, PASSENGER_LENGTH_SIZE), first);
}

static uint32_t blind_spot_in_request(struct slice start)
{
    if (slice_has_prefix(start, SLICE("PRI * HTTP/2")))
        return BLIND_HTTP2;
    return is_passenger_session(start) ? BLIND_PASSENGER : 0;
}

bool is_unreadable(struct descriptor *descriptor, const struct transfer *transfer)
{
    struct slice start = transfer->bytes ? transfer_start(transfer) : SLICE("");
    if (!descriptor->tls && starts_tls_record(start))
        descriptor_encrypted(transfer->fd, descriptor, role_from(transfer, start));
    if (descriptor->tls) {
        tally_add(descriptor->tls, TALLY_CALLS, 1);
        return true;
    }
    uint32_t found = transfer->is_output ? 0 : blind_spot_in_request(start);
    if (found) {
        trace_blind_spot(found);
        descriptor->protocol = PROTOCOL_IGNORED;
    }
    return found;
}
