#include "debuginfo/debuginfod.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>

#include "base/log.h"

/* Declared here so that building does not need the library's header. */
struct client;
typedef struct client *begin_fn(void);
typedef int find_fn(struct client *client, const unsigned char *id, int id_size, char **path);
typedef void end_fn(struct client *client);

#define ID_IS_HEXADECIMAL 0

int debuginfod_fetch(const char *build_id, char **path)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return -1;
    /* Never closed: the TLS libraries that it loads leave exit handlers behind. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        log_debug("DEBUGINFOD_URLS is set, but its client cannot be loaded: %s", dlerror());
        return -1;
    }
    begin_fn *begin = (begin_fn *)dlsym(library, "debuginfod_begin");
    find_fn *find = (find_fn *)dlsym(library, "debuginfod_find_debuginfo");
    end_fn *end = (end_fn *)dlsym(library, "debuginfod_end");
    struct client *client = begin && find && end ? begin() : NULL;
    if (!client)
        return -1;

    char *cached = NULL;
    int fd = find(client, (const unsigned char *)build_id, ID_IS_HEXADECIMAL, &cached);
    end(client);
    if (fd < 0) {
        log_debug("debuginfod has no file with build id %s: %s", build_id, g_strerror(-fd));
        return -1;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    *path = g_strdup(cached);
    free(cached);
    return fd;
}
