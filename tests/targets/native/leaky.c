/* A C extension that allocates in every way that --native follows. Lines are found by their marks.
 */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Declared here, so that one build loads into every Ruby. */
typedef unsigned long VALUE;
VALUE rb_define_module(const char *name);
void rb_define_singleton_method(VALUE object, const char *name, VALUE (*function)(), int arity);
VALUE rb_yield(VALUE value);
VALUE rb_intern(const char *name);
VALUE rb_funcall(VALUE receiver, VALUE name, int count, ...);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *data, void *cancel, void *with);

#define NUMBER(integer) ((size_t)(integer) >> 1)
#define INTEGER(number) ((VALUE)(number) << 1 | 1)
#define APART __attribute__((noipa))

static void *volatile latest;

static APART void leak_one(size_t size)
{
    latest = malloc(size); /* @leak */
}

static VALUE leak(VALUE self, VALUE count, VALUE size)
{
    for (size_t i = 0; i < NUMBER(count); i++)
        leak_one(NUMBER(size)); /* @leak_call */
    return INTEGER(latest);
}

static APART void churn_one(size_t size)
{
    latest = malloc(size);
    free(latest);
    latest = NULL;
}

static VALUE churn(VALUE self, VALUE count, VALUE size)
{
    for (size_t i = 0; i < NUMBER(count); i++)
        churn_one(NUMBER(size));
    return self;
}

static inline __attribute__((always_inline)) void leak_inlined(size_t size)
{
    latest = calloc(size / 8, 8); /* @inlined */
}

static VALUE inlined(VALUE self, VALUE size)
{
    leak_inlined(NUMBER(size)); /* @inlined_call */
    return self;
}

static VALUE around(VALUE self)
{
    latest = (void *)rb_yield(self); /* @around */
    return self;
}

/* Calls a method with no Ruby code in between. */
static VALUE relay(VALUE self, VALUE size)
{
    latest = (void *)rb_funcall(self, rb_intern("leak"), 2, INTEGER(1), size);
    return self;
}

static APART void *leak_elsewhere(void *size)
{
    leak_one((size_t)size);
    return latest;
}

static VALUE in_thread(VALUE self, VALUE size)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leak_elsewhere, (void *)NUMBER(size));
    pthread_join(thread, NULL);
    return self;
}

static VALUE without_gvl(VALUE self, VALUE size)
{
    latest = rb_thread_call_without_gvl(leak_elsewhere, (void *)NUMBER(size), NULL, NULL);
    return self;
}

/* Its frame has a size that only the frame pointer tells. */
static VALUE below_alloca(VALUE self, VALUE size)
{
    latest = alloca(NUMBER(size) / 64);
    leak_one(NUMBER(size));
    return self;
}

static void leak_on_signal(int signal)
{
    leak_one(1 << 20);
    latest = NULL;
}

static VALUE in_handler(VALUE self)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = leak_on_signal}, NULL);
    raise(SIGURG);
    return self;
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
        ways[i](NUMBER(size));
    return self;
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
    leak_and_wait(NUMBER(size));
    return self;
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
    return self;
}

static void *leave_holes(void *size)
{
    size_t count = (size_t)size / 8192;
    void **blocks = malloc(count * sizeof(*blocks));
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(malloc(8192), 1, 8192);
    for (size_t i = 0; i + 1 < count; i++) {
        if (i % 16)
            free(blocks[i]);
    }
    /* Small ones, too many for the thread's cache. */
    for (size_t i = 0; i < count; i++)
        blocks[i] = malloc(40);
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
    return blocks;
}

static VALUE fragment(VALUE self, VALUE size)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leave_holes, (void *)NUMBER(size));
    pthread_join(thread, NULL);
    return self;
}

static VALUE trim(VALUE self)
{
    malloc_trim(0);
    return self;
}

/* By the allocator's own account. */
static VALUE malloc_in_use(VALUE self)
{
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    size_t bytes = mallinfo2().uordblks + mallinfo2().hblkhd, size = sizeof(bytes), epoch = 1;
    if (control && (control("epoch", NULL, NULL, &epoch, size) ||
                    control("stats.allocated", &bytes, &size, NULL, 0)))
        abort();
    return INTEGER(bytes);
}

static VALUE malloc_held(VALUE self)
{
    return INTEGER(mallinfo2().arena + mallinfo2().hblkhd);
}

/* Calls `plugin` in a library, unloads that, and gives the address that the function had. */
static VALUE use_plugin(VALUE self, VALUE size)
{
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
    void (*plugin)(size_t) = dlsym(library, "plugin");
    plugin(NUMBER(size));
    dlclose(library);
    return INTEGER(plugin);
}

/* Each thread frees what another allocated, and checks that no block is given out twice. */
static void *trade(void *rounds)
{
    static size_t *shelf[64];
    unsigned seed = (unsigned)(size_t)&seed;
    for (size_t i = 0; i < (size_t)rounds; i++) {
        size_t words = 2 + rand_r(&seed) % 2000;
        size_t *block = i % 2 ? malloc(words * 8) : realloc(calloc(2, 8), words * 8);
        block[0] = block[words - 1] = words;
        block = __atomic_exchange_n(&shelf[rand_r(&seed) % 64], block, __ATOMIC_ACQ_REL);
        if (block && block[block[0] - 1] != block[0])
            abort();
        free(block);
        if (i % 64 == 0)
            munmap(map(100000, PROT_READ), 100000);
    }
    return NULL;
}

static void *trade_in_threads(void *rounds)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, trade, rounds);
    trade(rounds);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return NULL;
}

static VALUE trade_blocks(VALUE self, VALUE rounds)
{
    rb_thread_call_without_gvl(trade_in_threads, (void *)NUMBER(rounds), NULL, NULL);
    return self;
}

/* A digit for each call: whether it gave what it should, errno included. */
static VALUE results(VALUE self)
{
    volatile size_t too_much = (size_t)1 << 62;
    size_t digits = 1;
    errno = EDOM;
    latest = malloc(1 << 20);
    digits = digits * 10 + (latest && errno == EDOM);
    free(latest);
    digits = digits * 10 + (errno == EDOM);
    digits = digits * 10 + (!(latest = malloc(too_much)) && errno == ENOMEM);
    digits = digits * 10 + (!(latest = calloc(too_much, 8)) && errno == ENOMEM);
    digits = digits * 10 + (map(too_much, PROT_READ) == MAP_FAILED && errno == ENOMEM);
    digits = digits * 10 + (munmap((void *)1, too_much) == -1 && errno == EINVAL);
    digits = digits * 10 + (munmap((void *)too_much, 4096) == -1 && errno == EINVAL);
    char *from = map(1 << 20, PROT_READ), *to = map(1 << 20, PROT_NONE);
    digits =
        digits * 10 + (mremap(from, 1 << 20, 1 << 20, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
    digits = digits * 10 + (munmap(to, 1 << 20) == 0);
    return INTEGER(digits);
}

/* Their unwind tables are wrong: one claims a huge frame, and one a frame pointer that is junk. */
void misdescribed(size_t size);
void without_tables(size_t size);
__asm__(".text\n"
        "misdescribed: .cfi_startproc; sub $8, %rsp; .cfi_def_cfa_offset 0x7000000\n"
        "call malloc@PLT; add $8, %rsp; ret; .cfi_endproc\n"
        ".type misdescribed, @function; .size misdescribed, . - misdescribed\n"
        "without_tables: push %rbp; lea 0x7000000(%rsp), %rbp; call malloc@PLT; pop %rbp; ret\n"
        ".type without_tables, @function; .size without_tables, . - without_tables");

static VALUE in_bad_code(VALUE self, VALUE size)
{
    misdescribed(NUMBER(size));
    without_tables(NUMBER(size));
    return self;
}

static VALUE address_of_leak_one(VALUE self)
{
    return INTEGER(leak_one);
}

static VALUE address_of_latest(VALUE self)
{
    return INTEGER(&latest);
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
    rb_define_singleton_method(module, "fragment", fragment, 1);
    rb_define_singleton_method(module, "trim", trim, 0);
    rb_define_singleton_method(module, "malloc_in_use", malloc_in_use, 0);
    rb_define_singleton_method(module, "malloc_held", malloc_held, 0);
    rb_define_singleton_method(module, "use_plugin", use_plugin, 1);
    rb_define_singleton_method(module, "trade_blocks", trade_blocks, 1);
    rb_define_singleton_method(module, "results", results, 0);
    rb_define_singleton_method(module, "in_bad_code", in_bad_code, 1);
    rb_define_singleton_method(module, "address_of_leak_one", address_of_leak_one, 0);
    rb_define_singleton_method(module, "address_of_latest", address_of_latest, 0);
}
