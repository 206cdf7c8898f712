/* Names the variables that closures have captured, and the locals of threads and fibers. */
#include "agent_arch.h"
#include "walker/walker.h"

/* How far into each struct a member is searched for. */
#define ISEQ_BODY_WORDS 40
#define FIBER_WORDS 128
#define THREAD_WORDS 8
#define CONTEXT_WORDS 12

/* Finds `local_table` in an iseq's body: the member that points to the first variable's ID. */
void find_local_table(struct walker *walker, VALUE iseq)
{
    VALUE names = RUBY(walker, iseq_local_variables, iseq);
    if (!length_of(walker, names))
        return;
    VALUE first = RUBY(walker, sym2id, RUBY(walker, ary_entry, names, 0L));
    for (uint32_t i = ISEQ_BODY_WORDS; i-- > 2 && !walker->local_table_offset;) {
        VALUE member = word_of(body_of(walker, iseq), i);
        /* Keyword parameters have a table too, but not in the body itself. */
        if (is_heap_object(member) && arch_can_read(member) && word_of(member, 0) == first)
            walker->local_table_offset = i;
    }
}

static void send_captured(struct walker *walker, VALUE iseq, const VALUE *values, int64_t count)
{
    if (count <= 0 || kind_of(walker, iseq) != KIND_ISEQ)
        return;
    if (!walker->local_table_offset)
        find_local_table(walker, iseq);
    VALUE table =
        walker->local_table_offset ? word_of(body_of(walker, iseq), walker->local_table_offset) : 0;
    for (int64_t i = 0; table && i < count; i++)
        send_named_by_id(walker, TEXT_PLAIN, word_of(table, (size_t)i), values[i]);
}

static int found_local(VALUE id, VALUE value, struct walker *walker)
{
    send_named_by_id(walker, TEXT_FIBER_LOCAL, id, value);
    return ST_CONTINUE;
}

/* Ruby exports no function that iterates over an rb_id_table. */
static void send_id_table(struct walker *walker, VALUE address)
{
    const struct rb_id_table *table = (const void *)address;
    for (const struct rb_id_item *item = table->items; item < table->items + table->capa; item++) {
        if (item->key)
            found_local((VALUE)item->key << RUBY_ID_SCOPE_SHIFT, item->val, walker);
    }
}

/* `fiber` is the address of the member of a context that points to its fiber. */
static void send_context(struct walker *walker, VALUE fiber)
{
    const struct object_traits *traits = &walker->setup.traits;
    VALUE table = word_of(fiber, traits->locals_after_fiber);
    if (table && traits->locals_in_id_table)
        send_id_table(walker, table);
    else if (table)
        RUBY(walker, st_foreach, table, found_local, walker);
    if (traits->has_fiber_storage)
        send_name(walker, text_of_c_string(walker, "Fiber.current.storage"),
                  word_of(fiber, traits->locals_after_fiber + STORAGE_AFTER_LOCALS));
}

/* A thread points to its context, which points back at it just after its fiber. Gives 0 if not. */
uint64_t find_context(struct walker *walker, VALUE thread)
{
    for (size_t i = THREAD_WORDS; i-- > 3;) {
        VALUE context = word_of(thread, i);
        if (!is_heap_object(context) || !arch_can_read(context) ||
            !arch_can_read(context + CONTEXT_WORDS * sizeof(VALUE)))
            continue;
        for (uint32_t k = 5; k < CONTEXT_WORDS; k++) {
            VALUE fiber = word_of(context, k - 1);
            if (word_of(context, k) == thread && context - fiber < FIBER_WORDS * sizeof(VALUE)) {
                frames_of(walker)->fiber_offset = k - 1;
                return context;
            }
        }
    }
    return 0;
}

/* A fiber holds its context, which points back at it. */
static void send_fiber(struct walker *walker, VALUE fiber)
{
    for (size_t i = 0; fiber && i < FIBER_WORDS; i++) {
        VALUE thread = word_of(fiber, i + 1);
        if (word_of(fiber, i) != fiber || !arch_can_read(thread))
            continue;
        uint32_t offset = frames_of(walker)->fiber_offset;
        uint64_t context = offset && offset <= i ? fiber + (i - offset) * sizeof(VALUE) : 0;
        /* The names of a running fiber are sent with its thread. */
        if (context && find_context(walker, thread) == context)
            return;
        send_context(walker, fiber + i * sizeof(VALUE));
        if (context)
            send_frames(walker, context);
        return;
    }
}

static void send_thread(struct walker *walker, VALUE thread)
{
    uint64_t context = find_context(walker, thread);
    if (!context)
        return;
    send_context(walker, context + frames_of(walker)->fiber_offset * sizeof(VALUE));
    /* A context starts with its stack, which a thread gives up as it ends. */
    if (word_of(context, 0))
        send_frames(walker, context);
    else
        send_dead_thread(walker);
}

static void send_thread_by_calls(struct walker *walker, VALUE thread)
{
    VALUE keys = RUBY(walker, funcallv, thread, RUBY(walker, intern, (VALUE) "keys"), 0, NULL);
    for (uint64_t i = 0; i < length_of(walker, keys); i++) {
        VALUE id = RUBY(walker, sym2id, RUBY(walker, ary_entry, keys, i));
        found_local(id, RUBY(walker, thread_local_aref, thread, id), walker);
    }
}

void send_locals(struct walker *walker, VALUE object)
{
    const struct object_traits *traits = &walker->setup.traits;
    if (kind_of(walker, object) == KIND_ENV && !traits->env_is_data) {
        const struct rb_env *env = (const void *)object;
        /* `ep` points to the last of the VM's own words, which follow the variables. */
        send_captured(walker, env->iseq, env->env, env->ep + 1 - VM_ENV_DATA_SIZE - env->env);
    } else if (type_of(object) != T_DATA) {
        return;
    } else if (traits->env_is_data && data_is(walker, object, "VM/env")) {
        const struct rb_env_2_3 *env = (const void *)data_of(object);
        send_captured(walker, env->block.iseq, env->env, env->block.ep - env->env - 1);
    } else if (data_is(walker, object, "VM/thread") || data_is(walker, object, "thread")) {
        if (traits->locals_after_fiber)
            send_thread(walker, data_of(object));
        else
            send_thread_by_calls(walker, object);
    } else if (traits->locals_after_fiber && data_is(walker, object, "fiber")) {
        send_fiber(walker, data_of(object));
    }
}
