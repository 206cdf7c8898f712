#include "ruby/backend.h"

#include "ruby/versions.h"

/* Before 3.0, a thread cannot find its frames once it has released the GVL, so none are named. */
static uint32_t yarv_extra_tracers(const struct ruby_vm *vm, uint32_t chosen)
{
    bool can_name_ahead = version_is_tested(vm->series) && version_traits(vm->series).has_ractors &&
                          ruby_vm_symbol(vm, "ruby_thread_has_gvl_p");
    return chosen & TRACERS_OF_HEAP && can_name_ahead ? TRACER_GVL_RELEASE : 0;
}

static const struct ruby_backend yarv_backend = {.id = BACKEND_YARV,
                                                 .name = "YARV",
                                                 .describe = yarv_describe,
                                                 .add_hook_targets = yarv_add_hook_targets,
                                                 .extra_tracers = yarv_extra_tracers,
                                                 .find_heap = yarv_find_heap,
                                                 .visit_heap = yarv_visit_heap,
                                                 .list_heap = yarv_list_heap,
                                                 .class_name_of = yarv_class_name_of,
                                                 .kind_name = version_kind_name};

static const struct ruby_backend *const backends[BACKEND_COUNT] = {
    [BACKEND_YARV] = &yarv_backend, [BACKEND_RUBY18] = &ruby18_backend};

const struct ruby_backend *ruby_backend(int series)
{
    for (size_t i = 0; i < BACKEND_COUNT; i++) {
        if (backends[i]->series == series)
            return backends[i];
    }
    return &yarv_backend;
}

const struct ruby_backend *ruby_backend_by_id(uint32_t id)
{
    return id < BACKEND_COUNT ? backends[id] : &yarv_backend;
}
