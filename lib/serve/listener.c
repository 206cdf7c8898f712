#include "serve/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/scope.h"

#define BACKLOG 64

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool parse_address(const char *text, union socket_address *address)
{
    const char *colon = strrchr(text, ':');
    guint64 port;
    if (!g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, UINT16_MAX, &port, NULL))
        return false;
    g_autofree char *host = g_strndup(text, colon ? (gsize)(colon - text) : 0);
    if (g_str_has_prefix(host, "[") && g_str_has_suffix(host, "]")) {
        host[strlen(host) - 1] = '\0';
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET,
                                       .sin_port = htons((uint16_t)port),
                                       .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return !*host || g_str_equal(host, "localhost") ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static char *url_of(const union socket_address *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        return g_strdup_printf("http://[%s]:%u",
                               inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                               ntohs(address->v6.sin6_port));
    return g_strdup_printf("http://%s:%u",
                           inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                           ntohs(address->v4.sin_port));
}

static const char *advice_for(int errnum)
{
    switch (errnum) {
    case EADDRINUSE:
        return "; choose another port";
    case EACCES:
        return "; choose a port above 1023";
    case EADDRNOTAVAIL:
        return "; give one of this machine's addresses";
    default:
        return "";
    }
}

struct error *listener_open(const char *text, int *result, char **url)
{
    union socket_address address = {0};
    if (!parse_address(text, &address))
        return error_of_kind(ERROR_USAGE,
                             "--listen takes a port, or an IP address and a port, as in 9469, "
                             "0.0.0.0:9469 or [::1]:9469, and not '%s'",
                             text);
    SCOPED_FD fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &address.any, size) != 0 || listen(fd, BACKLOG) != 0 ||
        getsockname(fd, &address.any, &size) != 0)
        return error_create("cannot listen on %s: %s%s", text, strerror(errno), advice_for(errno));
    *url = url_of(&address);
    *result = fd_steal(&fd);
    return NULL;
}
