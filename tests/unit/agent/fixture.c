#include "fixture.h"

#include "agent/imports/bindings.h"

/* In a target, the linker script and the stubs' assembly define these. */
struct agent_control control;
struct binding bindings[BINDING_COUNT];
const char import_stubs[1], unwind_header[1], unwind_end[1];

uint64_t arch_forward_call(const struct hooked_call *call)
{
    return ((uint64_t(*)(void))call->binding->target)();
}

static struct tables_plan plan;

void fixture_attach(uint64_t max_memory, uint32_t tracers)
{
    if (plan.size)
        munmap((void *)plan.geometry.shared, plan.size);
    void *tables = mmap(NULL, tables_plan(max_memory, 0).size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(tables, MAP_FAILED);
    plan = tables_plan(max_memory, (uint64_t)tables);
    control = (struct agent_control){.gate = 1, .recording_id = 1, .tracing.on = tracers};
    GEOMETRY = plan.geometry;
    shared()->budget = tables_budget(max_memory, tracers);
    shared()->window.epoch = 1;
}

static void zero(struct address_range range)
{
    ck_assert_int_eq(madvise((void *)range.start, range.end - range.start, MADV_DONTNEED), 0);
}

void fixture_wipe(void)
{
    control.wipes++;
    zero(plan.objects.private);
    zero(plan.objects.shared);
    if (GEOMETRY.native.header)
        *(struct native_header *)GEOMETRY.native.header = (struct native_header){0};
    struct agent_shared fresh = {.window.epoch = shared()->window.epoch + 1000,
                                 .budget = shared()->budget};
    fresh.budget.used = fresh.budget.refused_at = 0;
    *shared() = fresh;
}

static pthread_barrier_t start;
static void (*thread_work)(int number);

static void *run_thread(void *number)
{
    pthread_barrier_wait(&start);
    thread_work(GPOINTER_TO_INT(number));
    return NULL;
}

void fixture_run_threads(void (*work)(int number))
{
    GThread *threads[THREAD_COUNT];
    thread_work = work;
    pthread_barrier_init(&start, NULL, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++)
        threads[i] = g_thread_new(NULL, run_thread, GINT_TO_POINTER(i));
    for (int i = 0; i < THREAD_COUNT; i++)
        g_thread_join(threads[i]);
    pthread_barrier_destroy(&start);
}
