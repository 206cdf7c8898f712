/*
 * Calls malloc() without the GVL while all of Ruby's heap is unreadable, as parts of it are during
 * a compaction. A hook that reads any object then crashes the process every time.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Declared here, so that one build loads into every Ruby. */
typedef unsigned long VALUE;
void rb_define_global_function(const char *name, VALUE (*function)(), int arity);
void rb_objspace_each_objects(int (*visit)(void *, void *, size_t, void *), void *data);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *data, void *cancel, void *with);
__attribute__((weak)) void *rb_internal_thread_add_event_hook(void (*hook)(), uint32_t events,
                                                              void *data);

#define THREAD_EVENT_READY 2
#define MAX_PAGES 4096
#define BLOCK_SIZE (1 << 20)
#define NIL_OR_FALSE 0

static struct {
    uintptr_t start, end;
} pages[MAX_PAGES];
static int page_count;
static int is_armed;
static void *volatile latest;

static int note_page(void *start, void *end, size_t stride, void *data)
{
    pages[page_count].start = (uintptr_t)start & ~4095UL;
    pages[page_count].end = (uintptr_t)end;
    return ++page_count == MAX_PAGES;
}

static void protect_heap(int access)
{
    for (int i = 0; i < page_count; i++) {
        if (mprotect((void *)pages[i].start, pages[i].end - pages[i].start, access) != 0)
            abort();
    }
}

static __attribute__((noipa)) void *leak_while_locked(void *unused)
{
    protect_heap(PROT_NONE);
    latest = malloc(BLOCK_SIZE);
    protect_heap(PROT_READ | PROT_WRITE);
    return NULL;
}

static void list_pages(void)
{
    page_count = 0;
    rb_objspace_each_objects(note_page, NULL);
}

static VALUE leak_without_gvl(VALUE self)
{
    list_pages();
    rb_thread_call_without_gvl(leak_while_locked, NULL, NULL, NULL);
    return NIL_OR_FALSE;
}

static void on_ready(uint32_t event, const void *event_data, void *data)
{
    if (__atomic_exchange_n(&is_armed, 0, __ATOMIC_RELAXED))
        leak_while_locked(NULL);
}

/* After a sleep, Ruby calls the hook before the thread has the GVL again. */
static VALUE leak_on_waking(VALUE self)
{
    list_pages();
    rb_internal_thread_add_event_hook(on_ready, THREAD_EVENT_READY, NULL);
    is_armed = 1;
    return NIL_OR_FALSE;
}

void Init_locked_heap(void)
{
    rb_define_global_function("leak_without_gvl", leak_without_gvl, 0);
    rb_define_global_function("leak_on_waking", leak_on_waking, 0);
}
