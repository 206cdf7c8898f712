/* One thread answers requests, each with a page fault, while another forks. */
#include <errno.h>
#include <pthread.h>
#include <ruby.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

static atomic_bool is_done;

static void *serve(void *unused)
{
    static const char request[] = "GET / HTTP/1.1\r\n\r\n", response[] = "HTTP/1.1 200 OK\r\n\r\n";
    char heard[64];
    int pair[2];
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    while (!is_done && write(pair[0], request, sizeof(request) - 1) > 0 &&
           read(pair[1], heard, sizeof(heard)) > 0) {
        madvise(page, 1, MADV_DONTNEED);
        *page = 1;
        if (write(pair[1], response, sizeof(response) - 1) < 0 ||
            read(pair[0], heard, sizeof(heard)) < 0)
            break;
    }
    return unused;
}

static int has_statm(void)
{
    for (int fd = 0; fd < 32; fd++) {
        char link[32], path[64] = "";
        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        if (readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/statm"))
            return 1;
    }
    return 0;
}

static VALUE children_with_statm(VALUE self, VALUE forks)
{
    pthread_t server;
    int found = 0;
    pthread_create(&server, NULL, serve, NULL);
    for (int left = NUM2INT(forks), status = -1; left > 0; left--) {
        pid_t child = fork();
        if (child == 0)
            _exit(has_statm());
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
        found += status != 0;
    }
    is_done = 1;
    pthread_join(server, NULL);
    return INT2NUM(found);
}

void Init_forks_while_serving(void)
{
    rb_define_global_function("children_with_statm", children_with_statm, 1);
}
