#include <arpa/inet.h>
#include <string.h>
#include <sys/un.h>

#include "tracers/tracer.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    uint8_t bytes[sizeof(struct sockaddr_un) + 1];
};

/* __pread64_chk is pread. */
static char *function_name(const char *symbol)
{
    symbol += strspn(symbol, "_");
    size_t length = strlen(symbol) - (g_str_has_suffix(symbol, "_chk") ? strlen("_chk") : 0);
    const char *large = strstr(symbol, "64");
    return g_strndup(symbol, large ? (size_t)(large - symbol) : length);
}

/* NULL if it has no name. */
static char *address_text(const union address *address)
{
    char host[INET6_ADDRSTRLEN];
    const char *path = address->local.sun_path;
    switch (address->any.sa_family) {
    case AF_INET:
        return g_strdup_printf("%s:%u",
                               inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                               ntohs(address->v4.sin_port));
    case AF_INET6:
        return g_strdup_printf("[%s]:%u",
                               inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                               ntohs(address->v6.sin6_port));
    case AF_UNIX:
        if (*path)
            return g_strdup_printf("unix:%s", path);
        return path[1] ? g_strdup_printf("unix:@%s", path + 1) : NULL;
    default:
        return NULL;
    }
}

char *fd_label_text(const char *label)
{
    enum address_role role = (enum address_role)label[0];
    if (role < ADDRESS_OF_PEER || role > ADDRESS_OF_UNCONNECTED)
        return g_strdup(label);
    union address address = {0};
    const char *hex = label + 1;
    for (size_t i = 0;
         i < sizeof(address.local) && g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]);
         i++, hex += 2)
        address.bytes[i] =
            (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    g_autofree char *text = address_text(&address);
    if (!text)
        return g_strdup("(socket)");
    const char *lead = role == ADDRESS_OF_SERVER ? FD_CLIENTS_OF : "socket at ";
    return g_strconcat(role == ADDRESS_OF_PEER ? "" : lead, text, NULL);
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    static const struct tally_column of_functions[] = {{"calls", TRACE_COUNT, TALLY_CALLS},
                                                       {"time", TRACE_NANOSECONDS, TALLY_TIME},
                                                       {"requested", TRACE_BYTES, TALLY_REQUESTED},
                                                       {"actual", TRACE_BYTES, TALLY_ACTUAL},
                                                       {0}};
    static const struct tally_column of_files[] = {{"calls", TRACE_COUNT, TALLY_CALLS},
                                                   {"time", TRACE_NANOSECONDS, TALLY_TIME},
                                                   {"read_bytes", TRACE_BYTES, TALLY_READ},
                                                   {"written_bytes", TRACE_BYTES, TALLY_WRITTEN},
                                                   {0}};
    tallies_dump(data, TALLIES_FD, of_functions, function_name,
                 traces_table(traces, tracer->name, ""));
    tallies_dump(data, TALLIES_FILES, of_files, fd_label_text,
                 traces_table(traces, tracer->name, "files"));
}

const struct tracer fd_tracer = {.name = "fd", .bit = TRACER_FD, .dump = dump, .library = "libc"};
