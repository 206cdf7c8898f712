#include "agent/tracers/descriptors.h"

#include <asm/errno.h>

#include "agent/tracers/requests.h"
#include "agent/tracers/wire/connections.h"

#define MAX_PATH_LENGTH 384
#define FAMILY_UNIX 1
#define FAMILY_INET 2

struct socket_address {
    uint32_t size;
    uint8_t bytes[110];
};

bool can_read_range(uint64_t address, uint64_t size)
{
    for (uint64_t at = address & ~(uint64_t)7; at < address + size;
         at = (at | (PAGE_BYTES - 1)) + 1) {
        if (!is_readable(at, sizeof(uint64_t)))
            return false;
    }
    return address + size >= address;
}

/* The label is the raw address in hexadecimal, which the host turns into text. */
static uint32_t tally_of_address(enum tally_table table, enum address_role role,
                                 const struct socket_address *address)
{
    char label[1 + 2 * sizeof(address->bytes)] = {(char)role};
    const uint8_t *bytes = address->bytes;
    uint32_t size = bytes[0] == FAMILY_INET ? 8 : address->size;
    uint32_t length = 1;
    for (uint32_t i = 0; i < size && i < sizeof(address->bytes); i++) {
        if (bytes[0] == FAMILY_UNIX && i > 2 && !bytes[i])
            break;
        label[length++] = "0123456789abcdef"[bytes[i] >> 4];
        label[length++] = "0123456789abcdef"[bytes[i] & 15];
    }
    return tally_named(table, (struct slice){label, length});
}

static int64_t ask_address(int64_t call, int fd, struct socket_address *address)
{
    *address = (struct socket_address){.size = sizeof(address->bytes)};
    return arch_system_call(call, fd, (uint64_t)address->bytes, (uint64_t)&address->size);
}

static NOINLINE uint32_t tally_of_file(int fd)
{
    char link[32] = "/proc/self/fd/";
    uint32_t end = sizeof("/proc/self/fd/");
    for (int rest = fd; rest >= 10; rest /= 10)
        end++;
    for (int rest = fd; end >= sizeof("/proc/self/fd/"); rest /= 10)
        link[--end] = (char)('0' + rest % 10);

    char path[MAX_PATH_LENGTH];
    int64_t length = arch_system_call(__NR_readlink, (uint64_t)link, (uint64_t)path, sizeof(path));
    struct slice label = length > 0 ? (struct slice){path, (uint32_t)length} : SLICE("(unknown)");
    return tally_named(TALLIES_FILES, slice_starts_with(label, "pipe:") ? SLICE("(pipe)") : label);
}

static NOINLINE bool identify(int fd, struct descriptor *descriptor)
{
    struct socket_address address;
    int64_t error = ask_address(__NR_getpeername, fd, &address);
    if (error == -EBADF)
        return false;
    descriptor->kind = error == -ENOTSOCK ? DESCRIPTOR_FILE : DESCRIPTOR_SOCKET;
    if (!tracing(TRACER_FD))
        return true;
    if (descriptor->kind == DESCRIPTOR_FILE) {
        descriptor->file = tally_of_file(fd);
        return true;
    }
    /* Clients come from any port, or have no address at all, so the server's address is used. */
    enum address_role role = ADDRESS_OF_PEER;
    if (descriptor->accepted || error || address.size <= sizeof(uint16_t)) {
        role = error && !descriptor->accepted ? ADDRESS_OF_UNCONNECTED : ADDRESS_OF_SERVER;
        ask_address(__NR_getsockname, fd, &address);
    }
    descriptor->file = tally_of_address(TALLIES_FILES, role, &address);
    return true;
}

static struct descriptor *entry_of(int fd)
{
    if (LIKELY((uint32_t)fd < TRACES.descriptors.capacity))
        return (struct descriptor *)TRACES.descriptors.start + fd;
    if (fd >= 0)
        trace_crowded(TRACERS_OF_SOCKETS);
    return NULL;
}

struct descriptor *descriptor_of(int fd)
{
    struct descriptor *descriptor = entry_of(fd);
    return descriptor && (LIKELY(descriptor->kind) || identify(fd, descriptor)) ? descriptor : NULL;
}

struct descriptor *descriptor_renew(int fd)
{
    struct descriptor *descriptor = entry_of(fd);
    if (descriptor && (descriptor->kind || descriptor->accepted))
        *descriptor = (struct descriptor){.connection = descriptor->connection};
    return descriptor;
}

void descriptor_connecting(int fd, uint64_t address, uint32_t size)
{
    struct socket_address peer = {.size = size < sizeof(peer.bytes) ? size : sizeof(peer.bytes)};
    struct descriptor *descriptor = descriptor_renew(fd);
    if (!descriptor || !tracing(TRACER_FD) || !can_read_range(address, peer.size))
        return;
    __builtin_memcpy(peer.bytes, (const void *)address, peer.size);
    descriptor->file = tally_of_address(TALLIES_FILES, ADDRESS_OF_PEER, &peer);
    descriptor->kind = DESCRIPTOR_SOCKET;
}

/* 0 for a socket that has no name, as a Unix socket's client has not. */
static uint32_t rank_as_server(const struct socket_address *address)
{
    if (address->bytes[0] == FAMILY_UNIX)
        return address->size > sizeof(uint16_t);
    return UINT16_MAX - (uint32_t)(address->bytes[2] << 8 | address->bytes[3]);
}

void descriptor_encrypted(int fd, struct descriptor *descriptor, enum tls_role role)
{
    struct socket_address own, peer;
    ask_address(__NR_getsockname, fd, &own);
    ask_address(__NR_getpeername, fd, &peer);
    /* Of a connection from before attach, the server is taken to be the end with the lower port. */
    bool is_server = role == TLS_EITHER
                         ? descriptor->accepted || rank_as_server(&own) > rank_as_server(&peer)
                         : role == TLS_SERVER;
    descriptor->tls = tally_of_address(TALLIES_TLS, is_server ? ADDRESS_OF_SERVER : ADDRESS_OF_PEER,
                                       is_server ? &own : &peer);
}

/* libc opens and closes some descriptors without passing a hook, so both events clear the entry. */
void descriptors_on_open(struct hooked_call *call)
{
    if (call_original(call))
        descriptor_renew((int)call->result);
}

static void renew_pair(struct hooked_call *call, uint64_t pair)
{
    if (call_original(call) && (int)call->result == 0) {
        descriptor_renew(((const int *)pair)[0]);
        descriptor_renew(((const int *)pair)[1]);
    }
}

void descriptors_on_pipe(struct hooked_call *call)
{
    renew_pair(call, call->arguments[0]);
}

void descriptors_on_socketpair(struct hooked_call *call)
{
    renew_pair(call, call->arguments[3]);
}

void descriptors_on_close(struct hooked_call *call)
{
    int fd = (int)call->arguments[0];
    /* Some programs close every number that there could be. */
    if ((uint32_t)fd >= TRACES.descriptors.capacity)
        return;
    requests_let_go_of(fd);
    connection_end(entry_of(fd));
    descriptor_renew(fd);
}
