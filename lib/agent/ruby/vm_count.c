#include "agent/ruby/vm_count.h"

#include "agent/core/job.h"

/* A `stat_key` that no Symbol has: rb_gc_stat() raised, so it is not called again. */
#define KEY_REFUSED 1

static VALUE ask_first_time(VALUE unused)
{
    (void)unused;
    uint64_t id = RUBY(uint64_t, intern, const char *)("total_allocated_objects");
    VALUE key = RUBY(VALUE, id2sym, uint64_t)(id);
    RUBY(uint64_t, gc_stat, VALUE)(key);
    return key;
}

void vm_count_prepare(void)
{
    struct agent_learned *learned = &control.learned;
    uint64_t nobody = 0;
    if (learned->stat_key || !ATOMIC_SWAP_IF(learned->quiet_thread, &nobody, arch_thread_pointer()))
        return;
    /* What this thread allocates now is not the application's doing. */
    fast_path_stop();
    int raised = 0;
    VALUE key = RUBY(VALUE, protect, VALUE(*)(VALUE), VALUE, int *)(ask_first_time, 0, &raised);
    learned->stat_key = raised ? KEY_REFUSED : key;
    ATOMIC_STORE(learned->quiet_thread, 0);
    vm_count_check();
}

/* The VM's own count of allocations, or 0 if it is not available now. */
static uint64_t vm_count(void)
{
    if (VM.api.os_allocated_objects)
        return RUBY(uint64_t, os_allocated_objects, void)();
    VALUE key = control.learned.stat_key;
    if (!VM.api.gc_stat || key == KEY_REFUSED || shared()->parallel)
        return 0;
    if (!key)
        job_request();
    return key ? RUBY(uint64_t, gc_stat, VALUE)(key) : 0;
}

void vm_count_check(void)
{
    uint32_t epoch = shared()->window.epoch;
    uint64_t surplus = vm_count();
    if (!surplus)
        return;
    surplus -= shared()->lanes[LANE_SHARED].seen;
    for (uint32_t lane = 0; lane < shared()->lanes_used && lane < LANE_SHARED; lane++)
        surplus -= shared()->lanes[lane].seen;
    if (epoch != shared()->window.epoch)
        return;

    if (scratch()->has_baseline) {
        shared()->totals.vm_surplus = (int64_t)(surplus - scratch()->vm_baseline);
        shared()->totals.vm_checks++;
    } else {
        scratch()->vm_baseline = surplus - (uint64_t)shared()->totals.vm_surplus;
        scratch()->has_baseline = true;
    }
}
