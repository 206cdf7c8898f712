/* A C extension that allocates in every way that --native follows. Lines are found by their marks.
 */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <ruby.h>
#include <ruby/thread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static void *volatile latest;

static APART void leak_one(size_t size)
{
    latest = malloc(size); /* @leak */
}

static VALUE leak(VALUE self, VALUE count, VALUE size)
{
    for (long i = 0; i < NUM2LONG(count); i++)
        leak_one(NUM2SIZET(size)); /* @leak_call */
    return SIZET2NUM((size_t)latest);
}

static APART void churn_one(size_t size)
{
    latest = malloc(size);
    free(latest);
    latest = NULL;
}

static VALUE churn(VALUE self, VALUE count, VALUE size)
{
    for (long i = 0; i < NUM2LONG(count); i++)
        churn_one(NUM2SIZET(size));
    return Qnil;
}

static inline __attribute__((always_inline)) void leak_inlined(size_t size)
{
    latest = calloc(size / 8, 8); /* @inlined */
}

static VALUE inlined(VALUE self, VALUE size)
{
    leak_inlined(NUM2SIZET(size)); /* @inlined_call */
    return Qnil;
}

static VALUE around(VALUE self)
{
    latest = (void *)rb_yield(Qnil); /* @around */
    return Qnil;
}

/* Calls a method with no Ruby code in between. */
static VALUE relay(VALUE self, VALUE size)
{
    latest = (void *)rb_funcall(self, rb_intern("leak"), 2, INT2FIX(1), size);
    return Qnil;
}

static APART void *leak_elsewhere(void *size)
{
    leak_one((size_t)size);
    return latest;
}

static VALUE in_thread(VALUE self, VALUE size)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leak_elsewhere, (void *)NUM2SIZET(size));
    pthread_join(thread, NULL);
    return Qnil;
}

static VALUE without_gvl(VALUE self, VALUE size)
{
    latest = rb_thread_call_without_gvl(leak_elsewhere, (void *)NUM2SIZET(size), NULL, NULL);
    return Qnil;
}

/* Its frame has a size that only the frame pointer tells. */
static VALUE below_alloca(VALUE self, VALUE size)
{
    latest = alloca(NUM2SIZET(size) / 64);
    leak_one(NUM2SIZET(size));
    return Qnil;
}

static void leak_on_signal(int signal)
{
    leak_one(1 << 20);
    latest = NULL;
}

static VALUE in_handler(VALUE self)
{
    signal(SIGURG, leak_on_signal);
    raise(SIGURG);
    return Qnil;
}

static APART void by_realloc(size_t size)
{
    void *block = realloc(realloc(NULL, size / 2), size);
    /* This one fails, and leaves the block as it was. */
    latest = realloc(block, (size_t)1 << 62);
}

static APART void by_realloc_to_nothing(size_t size)
{
    latest = realloc(malloc(size), 0);
}

static APART void by_posix_memalign(size_t size)
{
    void *block;
    latest = posix_memalign(&block, 64, size) ? NULL : block;
}

static APART void by_aligned_alloc(size_t size)
{
    latest = aligned_alloc(64, size);
}

static APART char *map(size_t size, int protection)
{
    latest = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return latest;
}

/* Keeps two quarters that are not neighbours. */
static APART void by_mmap(size_t size)
{
    char *start = map(size, PROT_READ | PROT_WRITE);
    munmap(start + size / 4, size / 4);
    latest = munmap(start + size / 4 * 3, size / 4) ? NULL : start;
}

static APART void by_mremap(size_t size)
{
    latest = mremap(map(size / 2, PROT_READ | PROT_WRITE), size / 2, size, MREMAP_MAYMOVE);
}

static APART void by_reservation(size_t size)
{
    latest = map(size, PROT_NONE);
}

static VALUE every_way(VALUE self, VALUE size)
{
    void (*ways[])(size_t) = {
        by_realloc, by_realloc_to_nothing, by_posix_memalign, by_aligned_alloc, by_mmap,
        by_mremap,  by_reservation};
    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
        ways[i](NUM2SIZET(size));
    return Qnil;
}

static APART void wait_for_a_line(void)
{
    char byte = 0;
    if (write(STDOUT_FILENO, "waiting\n", 8) < 0)
        return;
    while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
        continue;
}

/* Stays at the frames of its leak, for a debugger to see. */
static APART void leak_and_wait(size_t size)
{
    latest = malloc(size);
    wait_for_a_line();
    latest = NULL;
}

static VALUE leak_then_wait(VALUE self, VALUE size)
{
    leak_and_wait(NUM2SIZET(size));
    return Qnil;
}

static APART void *spin(void *stop)
{
    while (!*(volatile int *)stop)
        continue;
    return NULL;
}

static VALUE start_spinning(VALUE self)
{
    static int never;
    pthread_t thread;
    pthread_create(&thread, NULL, spin, &never);
    return Qnil;
}

void Init_leaky(void)
{
    VALUE module = rb_define_module("Leaky");
    rb_define_singleton_method(module, "leak", leak, 2);
    rb_define_singleton_method(module, "churn", churn, 2);
    rb_define_singleton_method(module, "inlined", inlined, 1);
    rb_define_singleton_method(module, "around", around, 0);
    rb_define_singleton_method(module, "relay", relay, 1);
    rb_define_singleton_method(module, "in_thread", in_thread, 1);
    rb_define_singleton_method(module, "without_gvl", without_gvl, 1);
    rb_define_singleton_method(module, "below_alloca", below_alloca, 1);
    rb_define_singleton_method(module, "in_handler", in_handler, 0);
    rb_define_singleton_method(module, "every_way", every_way, 1);
    rb_define_singleton_method(module, "leak_then_wait", leak_then_wait, 1);
    rb_define_singleton_method(module, "start_spinning", start_spinning, 0);
}
