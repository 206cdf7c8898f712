/* Prints, as JSON, every constant with which memprof describes the series that is its argument. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/walker.h"
#include "freestanding/ruby/internals.h"
#include "freestanding/ruby/objects.h"
#include "ruby/versions.h"

#define PUT(name, value) printf("\"%s\": %lld,\n", name, (long long)(value))
#define CONSTANT(name) PUT(#name, name)
#define OFFSET(type, member) PUT(#type "." #member, offsetof(struct type, member))
#define MEMBER(holder, name) PUT(#name, (holder).name)

static void put_constants(void)
{
#define TYPE(name, number, usual_class) PUT("T_" #name, number);
    FOR_EACH_RUBY_TYPE(TYPE)
    CONSTANT(T_NONE), CONSTANT(T_ZOMBIE), CONSTANT(T_MOVED), CONSTANT(T_MASK);
    CONSTANT(FL_USHIFT), CONSTANT(KIND_ENV), CONSTANT(KIND_SVAR), CONSTANT(KIND_METHOD_ENTRY);
    CONSTANT(KIND_ISEQ), CONSTANT(MIN_SLOT_SIZE);

    CONSTANT(RUBY_FIXNUM_FLAG), CONSTANT(RUBY_SYMBOL_FLAG), CONSTANT(RUBY_SPECIAL_SHIFT);
    CONSTANT(RUBY_FL_FINALIZE), CONSTANT(RUBY_FL_FREEZE), CONSTANT(RSTRING_NOEMBED);
    CONSTANT(RSTRING_FSTR), CONSTANT(RSTRING_EMBED_LEN_SHIFT), CONSTANT(RSTRING_EMBED_LEN_MASK);
    CONSTANT(RARRAY_EMBED_FLAG), CONSTANT(RARRAY_EMBED_LEN_SHIFT), CONSTANT(RUBY_ENCODING_SHIFT);
    CONSTANT(RUBY_ENCODING_INLINE_MAX), CONSTANT(ST_CONTINUE);
    OFFSET(RBasic, klass), OFFSET(RString, len), OFFSET(RString, ptr), OFFSET(RArray, len);
    OFFSET(RData, data), OFFSET(RFile, fptr), OFFSET(OnigEncodingTypeST, name);
    OFFSET(st_table, num_entries), OFFSET(st_table, entries_bound), OFFSET(st_table, entries);

    CONSTANT(VM_ENV_FLAG_LOCAL), CONSTANT(VM_FRAME_FLAG_CFRAME), CONSTANT(VM_FRAME_FLAG_FINISH);
    CONSTANT(VM_FRAME_FLAG_FINISH_2_3), CONSTANT(VM_ENV_DATA_INDEX_ME_CREF);
    CONSTANT(VM_ENV_DATA_INDEX_SPECVAL), CONSTANT(VM_ENV_DATA_INDEX_ENV),
        CONSTANT(VM_ENV_DATA_SIZE);
    CONSTANT(RUBY_ID_SCOPE_SHIFT), CONSTANT(THREAD_CONTEXT_WORD), CONSTANT(STORAGE_AFTER_LOCALS);
    OFFSET(rb_env, iseq), OFFSET(rb_env, ep), OFFSET(rb_env, env), OFFSET(vm_svar, cref_or_me);
    OFFSET(rb_method_entry_struct, called_id), CONSTANT(sizeof(struct rb_method_cfunc_struct));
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
    MEMBER(objects, promoted_flag), MEMBER(objects, fields_kind);
    MEMBER(objects, page_bytes), MEMBER(objects, slots.smallest), MEMBER(objects, slots.step);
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
    int series = count == 2 ? (int)strtol(arguments[1], NULL, 10) : 0;
    struct vm_layout layout;
    if (!version_builtin_layout(series, &layout))
        return EXIT_FAILURE;
    puts("{");
    put_constants();
    put_traits(version_traits(series), version_object_traits(series));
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
