/* Calls into libc that Ruby does not make, or not in known numbers. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <ruby.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* As libraries keep their allocator: in a variable that the loader fills. */
void (*release)(void *) = free;

/* Returns the sum of the blocks' usable sizes. */
static void *allocate_each_way(void *rounds)
{
    size_t actual = 0;
    for (long round = 0; round < (long)rounds; round++) {
        void *blocks[] = {malloc(1001),       calloc(3, 667),          realloc(NULL, 3001),
                          memalign(64, 4001), aligned_alloc(64, 4992), NULL};
        if (posix_memalign(&blocks[5], 128, 6001) != 0)
            abort();
        for (int i = 0; i < 6; i++) {
            actual += malloc_usable_size(blocks[i]);
            release(blocks[i]);
        }
    }
    return (void *)actual;
}

static VALUE allocate(VALUE self, VALUE rounds)
{
    return SIZET2NUM((size_t)allocate_each_way((void *)NUM2LONG(rounds)));
}

static VALUE allocate_in_foreign_threads(VALUE self, VALUE rounds)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, allocate_each_way, (void *)NUM2LONG(rounds));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return Qnil;
}

#define NOTE(call)                                                                                 \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        long result = (long)(call);                                                                \
        int error = errno;                                                                         \
        rb_ary_push(notes, rb_ary_new_from_args(3, rb_str_new_cstr(#call), LONG2NUM(result),       \
                                                INT2NUM(error)));                                  \
    } while (0)

/* Each call, its result and errno: for successes, failures and bad pointers. */
static VALUE outcomes(VALUE self)
{
    VALUE notes = rb_ary_new();
    void *volatile bad = (void *)8;
    volatile size_t huge = SIZE_MAX / 2;
    char buffer[8] = "";
    struct iovec parts[] = {{"ab", 2}, {"cde", 3}};
    struct iovec space = {buffer, sizeof(buffer)};
    struct sockaddr_storage from;
    socklen_t from_size = sizeof(from);
    struct epoll_event event;
    int pair[2];

    NOTE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
    NOTE(read(pair[0], buffer, 1));
    NOTE(read(-1, buffer, 1));
    NOTE(writev(pair[1], parts, 2));
    NOTE(recv(pair[0], buffer, 2, MSG_PEEK));
    NOTE(recvfrom(pair[0], buffer, 2, 0, (struct sockaddr *)&from, &from_size));
    NOTE(from_size);
    NOTE(recvmsg(pair[0], &(struct msghdr){.msg_iov = &space, .msg_iovlen = 1}, 0));
    NOTE(buffer[2]);
    NOTE(write(pair[1], bad, 1));
    NOTE(writev(pair[1], bad, 2));
    NOTE(sendmsg(pair[1], bad, 0));
    NOTE(sendmsg(pair[1], &(struct msghdr){.msg_iov = bad, .msg_iovlen = 1}, 0));
    NOTE(connect(pair[1], bad, 16));
    NOTE(accept(pair[1], NULL, NULL));
    NOTE(poll(bad, 1, 0));
    NOTE(poll(&(struct pollfd){pair[1], POLLOUT}, 1, 0));
    NOTE(epoll_wait(pair[1], &event, 1, 0));
    NOTE(pipe(bad));
    NOTE(open("/no/such/file", O_RDONLY));
    NOTE(close(pair[0]));
    NOTE(close(pair[1]));
    NOTE(close(pair[1]));
    NOTE(malloc(huge));
    NOTE(calloc(huge, 4));
    NOTE(posix_memalign(bad, 3, 8));
    NOTE((free(malloc(8)), 0));
    return notes;
}

void Init_native_calls(void)
{
    rb_define_global_function("allocate", allocate, 1);
    rb_define_global_function("allocate_in_foreign_threads", allocate_in_foreign_threads, 1);
    rb_define_global_function("outcomes", outcomes, 0);
}
