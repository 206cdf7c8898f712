/* Prints, as JSON, every constant with which memprof describes the series that is its argument. */
#include <stdio.h>
#include <stdlib.h>

#include "ruby/object_traits.h"
#include "ruby/versions.h"

/* Last, since it hides whatever is declared after it. */
#include "agent/ruby/frames.h"

#define PUT(name, value) printf("\"%s\": %lld,\n", name, (long long)(value))
#define CONSTANT(name) PUT(#name, name)
#define MEMBER(holder, name) PUT(#name, (holder).name)

static void put_constants(void)
{
#define TYPE(name, number, usual_class) PUT("T_" #name, number);
    FOR_EACH_RUBY_TYPE(TYPE)
    CONSTANT(T_NONE), CONSTANT(T_ZOMBIE), CONSTANT(T_MOVED), CONSTANT(T_MASK);
    CONSTANT(FL_USHIFT), CONSTANT(KIND_ENV), CONSTANT(KIND_SVAR), CONSTANT(KIND_METHOD_ENTRY);
    CONSTANT(KIND_ISEQ), CONSTANT(SHADOW_SLOT_SIZE), CONSTANT(ENV_FLAG_LOCAL);
    CONSTANT(ENV_FLAG_C_FRAME), CONSTANT(ENV_FLAG_FINISH), CONSTANT(FRAME_FLAG_FINISH);
    CONSTANT(FLAG_FROZEN), CONSTANT(FLAG_EMBEDDING), CONSTANT(FLAG_INTERNED);
    CONSTANT(ENCODING_SHIFT), CONSTANT(ENCODING_MASK), CONSTANT(WALKER_SLOT_BITS);
}

static void put_traits(struct version_traits vm, struct object_traits objects)
{
    MEMBER(vm, has_ractors), MEMBER(vm, has_env_flags), MEMBER(vm, has_execution_context);
    MEMBER(vm, names_classes_by_id), MEMBER(vm, has_transient_heap), MEMBER(vm, has_thread_events);
    MEMBER(vm, has_open_tables), MEMBER(vm, strings_have_length), MEMBER(vm, singleton_flag);
    MEMBER(vm, moved_destination), MEMBER(vm, line_bias), MEMBER(vm, kind_mask);
    MEMBER(vm, compacts_behind_barrier), MEMBER(vm, advances_pc_late);
    MEMBER(vm, names_classes_in_table);
    MEMBER(objects, shared_flag), MEMBER(objects, array_length_mask);
    MEMBER(objects, locals_after_fiber), MEMBER(objects, string_length_in_flags);
    MEMBER(objects, env_is_data), MEMBER(objects, locals_in_id_table);
    MEMBER(objects, has_fiber_storage), MEMBER(objects, has_compaction_count);
    MEMBER(objects, page_bytes);
}

static void put_layouts(struct vm_layout vm, struct gc_layout gc)
{
    MEMBER(vm, context_stack), MEMBER(vm, context_stack_size), MEMBER(vm, context_frame);
    MEMBER(vm, context_thread), MEMBER(vm, thread_ractor), MEMBER(vm, frame_size);
    MEMBER(vm, frame_pc), MEMBER(vm, frame_iseq), MEMBER(vm, frame_self), MEMBER(vm, frame_ep);
    MEMBER(vm, iseq_body), MEMBER(vm, body_size), MEMBER(vm, body_code);
    MEMBER(vm, method_entry_definition), MEMBER(vm, method_entry_owner), MEMBER(vm, definition_id);
    MEMBER(gc, minor), MEMBER(gc, compactions), MEMBER(gc, clocks[0]), MEMBER(gc, clocks[1]);
}

int main(int count, char **arguments)
{
    int series = count == 2 ? atoi(arguments[1]) : 0;
    struct vm_layout layout;
    if (!version_builtin_layout(series, &layout))
        return EXIT_FAILURE;
    puts("{");
    put_constants();
    put_traits(version_traits(series), object_traits(series));
    put_layouts(layout, version_gc_layout(series));
    PUT("context_tag", version_context_tag(series));
    printf("\"imemo_names\": [");
    for (uint32_t sort = 0; sort < 16; sort++) {
        const char *name = version_imemo_name(series, sort);
        printf("%s\"%s\"", sort ? ", " : "", name ? name : "");
    }
    puts("]}");
    return EXIT_SUCCESS;
}
