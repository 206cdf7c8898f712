#include "agent/core/stacks.h"

#include "agent/core/cache.h"
#include "agent/core/job.h"
#include "agent/core/tables.h"
#include "agent/ruby/entry_frames.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/names.h"
#include "freestanding/bytes.h"

/* Stands in a cache key for "no method entry"; no kind has this value. */
#define NO_METHOD T_MASK
#define AT_PC 1 /* in a key's position */
#define BATCH 12
/* Marks the index of a frame that has a FRAME_RUNS_ flag, so that no other's record is read. */
#define DISPATCHER 0x80000000U

static uint32_t intern_string(VALUE string)
{
    const char *bytes = string_bytes(string);
    return intern_text(bytes ? bytes : "");
}

static bool describe_code(VALUE code, int line, struct agent_frame *frame)
{
    frame->file = intern_string(RUBY(VALUE, profile_frame_path, VALUE)(code));
    frame->label = intern_string(RUBY(VALUE, profile_frame_label, VALUE)(code));
    frame->line = line;
    return frame->file && frame->label;
}

static bool is_labelled_as_eval(uint64_t frame)
{
    const char *label = frame_label(frame);
    while (label && *label && *label != '<')
        label++;
    return label && text_equal(label, EVAL_LABEL);
}

static COLD uint32_t describe_frame(uint32_t lane, uint64_t control_frame, struct cache_key key,
                                    uint32_t generation)
{
    struct agent_frame frame = {0};
    if (key.code && frame_is_placeholder(control_frame))
        return FRAME_HIDDEN;
    if (!key.code)
        frame.flags = FRAME_C_METHOD;
    else if (!describe_code(key.code, frame_line(control_frame, key.position & AT_PC), &frame))
        return 0;
    if (key.subject != NO_METHOD && (!key.code || is_labelled_as_eval(control_frame)))
        frame.method_id = method_id(key.subject);
    bool settled =
        lane != LANE_SHARED && (key.subject == NO_METHOD ||
                                name_method_owner(key.subject, frame_self(control_frame), &frame));
    frame.flags |= dispatcher_flag(control_frame, &frame);

    uint32_t index = intern_frame(&frame);
    if (index && frame.method_id && !frame_at(index)->method_name)
        job_request();
    if (index && frame.flags & FRAME_RUNS_ANY)
        index |= DISPATCHER;
    if (index && settled)
        cache_store(lane, key, generation, index);
    return index;
}

/* Like a backtrace, a stack shows Ruby code and C methods, but not blocks written in C. */
static inline bool find_frame_key(uint64_t frame, struct cache_key *key)
{
    *key = (struct cache_key){.code = frame_iseq(frame)};
    if (key->code) {
        key->position = frame_pc(frame);
        if (!key->position || !is_ruby_frame(frame))
            return false;
    }
    VALUE method = frame_method_entry(frame);
    key->subject = method ? method : NO_METHOD;
    return method || key->code;
}

/* Looks up several frames at once, so that the waits for their cache entries overlap. */
static void find_frames(uint32_t lane, uint64_t outermost, uint32_t count, uint64_t at_pc,
                        uint32_t *indexes)
{
    uint32_t generation = cache_generation();
    struct cache_key keys[BATCH];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t frame = outermost - (uint64_t)i * VM.layout.frame_size;
        indexes[i] = find_frame_key(frame, &keys[i]) ? 0 : FRAME_HIDDEN;
        keys[i].position |= frame == at_pc ? AT_PC : 0;
        __builtin_prefetch(cache_place(lane, cache_hash(keys[i])));
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!indexes[i])
            indexes[i] = cache_find(lane, keys[i], generation);
        if (!indexes[i])
            indexes[i] = describe_frame(lane, outermost - (uint64_t)i * VM.layout.frame_size,
                                        keys[i], generation);
    }
}

uint32_t stack_frame_index(uint32_t lane, uint64_t frame)
{
    struct cache_key key;
    if (!find_frame_key(frame, &key))
        return FRAME_HIDDEN;
    uint32_t generation = cache_generation();
    uint32_t index = lane == LANE_SHARED ? 0 : cache_find(lane, key, generation);
    if (!index)
        index = describe_frame(lane, frame, key, generation);
    return index == FRAME_HIDDEN ? index : index & ~DISPATCHER;
}

uint32_t truncation_node(void)
{
    uint32_t marker = intern_frame(&(struct agent_frame){.flags = FRAME_TRUNCATED});
    return marker ? intern_node(0, marker) : 0;
}

/* A hash that tells this frame from any other at its depth. New code invalidates all of them. */
static ALWAYS_INLINE uint64_t frame_signature(uint64_t frame)
{
    VALUE method = env_method_slot(frame_env(frame));
    /* A block has no method entry of its own, only the environment of the method that it is in. */
    uint64_t outer = env_outer_slot(frame_env(frame));
    /* Large primes, so that no change in one address can cancel a change in another. */
    return frame_pc(frame) + method * 2147483629 + outer * 2000000011;
}

static ALWAYS_INLINE uint32_t count_unchanged(const uint64_t *signatures, uint64_t frame,
                                              uint32_t limit, uint64_t size)
{
    enum {
        STRIDE = 8
    };
    const uint64_t *next = signatures;
    for (uint32_t strides = limit / STRIDE; strides;
         strides--, next += STRIDE, frame -= STRIDE * size) {
#pragma GCC unroll 8
        for (uint64_t i = 0; i < STRIDE; i++) {
            if (UNLIKELY(next[i] != frame_signature(frame - i * size)))
                return (uint32_t)(next + i - signatures);
        }
    }
    for (; next < signatures + limit && *next == frame_signature(frame); next++)
        frame -= size;
    return (uint32_t)(next - signatures);
}

/*
 * Counts the outer frames that are the same as in the previous stack. That is usually nearly all of
 * them, so this loop is most of a stack's cost, and has a copy for each usual frame size.
 */
static NOINLINE uint32_t frames_unchanged(const uint64_t *signatures, uint64_t outermost,
                                          uint32_t limit)
{
    uint64_t size = VM.layout.frame_size;
    if (control.fast != FAST_USUAL_LAYOUT || (size != 56 && size != 64))
        return count_unchanged(signatures, outermost, limit, size);
    ASSUME(layout_is_usual());
    return size == 56 ? count_unchanged(signatures, outermost, limit, 56)
                      : count_unchanged(signatures, outermost, limit, 64);
}

/* A dispatcher's frame looks the same for the next request, so its `self` is compared too. */
static uint32_t entries_unchanged(struct lane_memory *memory, uint64_t outermost, uint32_t levels)
{
    uint32_t count = 0;
    for (; count < memory->dispatcher_count && count < STACK_MAX_DISPATCHERS; count++) {
        const struct dispatcher *known = &memory->dispatchers[count];
        uint32_t level = known->level;
        if (level >= levels)
            break;
        uint64_t frame = outermost - (uint64_t)level * VM.layout.frame_size;
        if (known->signature != entry_signature(frame, known->flag)) {
            levels = level;
            break;
        }
    }
    memory->dispatcher_count = count;
    return levels;
}

/* Adds a dispatcher's frame to `node`, and then the name of what it runs. */
static NOINLINE uint32_t add_dispatcher(struct lane_memory *memory, uint32_t node, uint32_t index,
                                        uint64_t frame, uint32_t level)
{
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t count = memory->dispatcher_count;
    node = intern_node(node, index);
    if (!node || count >= STACK_MAX_DISPATCHERS)
        return node;
    struct agent_frame record = *frame_at(index);
    uint32_t flag = record.flags & FRAME_RUNS_ANY;
    memory->dispatchers[count] = (struct dispatcher){entry_signature(frame, flag), level, flag};
    memory->dispatcher_count = count + 1;
    uint32_t entry = entry_frame(frame, &record);
    if (tables_were_emptied(wipes))
        return 0;
    return entry ? intern_node(node, entry) : node;
}

uint32_t stack_from_frames(uint32_t lane, uint64_t context, VALUE subject)
{
    uint32_t size = VM.layout.frame_size;
    uint64_t innermost = innermost_frame(context);
    uint64_t end = frames_end(context);
    if (!innermost || innermost >= end)
        return STACK_EMPTY;
    /* The outermost frame is the VM's dummy frame, which backtraces leave out. */
    uint64_t all = (end - innermost) / size - 1;
    uint32_t depth = all < STACK_MAX_FRAMES ? (uint32_t)all : STACK_MAX_FRAMES;
    uint64_t outermost = innermost + (uint64_t)depth * size - size;
    uint32_t node = all > depth ? truncation_node() : 0;
    if (all > depth && !node)
        return STACK_LOST;

    struct lane_memory *memory = lane_memory(lane);
    uint32_t stack_generation = code_generation();
    /* A frame that allocates at its pc has the signature of one in a call, so it is not reused. */
    uint64_t at_pc =
        frame_pc(innermost) && allocates_at_pc(context, innermost, subject) ? innermost : 0;
    uint32_t reusable = at_pc && depth ? depth - 1 : depth;
    uint32_t known = memory->stack_depth < reusable ? memory->stack_depth : reusable;
    if (memory->stack_generation != stack_generation || memory->stack_root != node)
        known = 0;
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t level = frames_unchanged(memory->previous.signatures, outermost, known);
    level = entries_unchanged(memory, outermost, level);
    if (UNLIKELY(tables_were_emptied(wipes)))
        return STACK_LOST;
    memory->stack_depth = 0;
    memory->stack_root = node;
    memory->stack_generation = stack_generation;

    if (level)
        node = memory->previous.nodes[level - 1];
    /* Each entry first holds the frame's index, which the last loop replaces with its node. */
    uint32_t *nodes = memory->previous.nodes;
    for (uint32_t first = level; first < depth; first += BATCH) {
        find_frames(lane, outermost - (uint64_t)first * size,
                    depth - first < BATCH ? depth - first : BATCH, at_pc, &nodes[first]);
        /* The lane may have another owner by now, which must not reuse what this wrote. */
        if (UNLIKELY(tables_were_emptied(wipes))) {
            memory->stack_depth = 0;
            return STACK_LOST;
        }
    }
    for (; level < depth; level++) {
        uint64_t frame = outermost - (uint64_t)level * size;
        uint32_t index = nodes[level];
        if (index != FRAME_HIDDEN) {
            if (UNLIKELY(index & DISPATCHER))
                node = add_dispatcher(memory, node, index & ~DISPATCHER, frame, level);
            else
                node = index ? intern_node(node, index) : 0;
            if (!node)
                return STACK_LOST;
        }
        nodes[level] = node;
        memory->previous.signatures[level] = frame_signature(frame);
    }
    memory->stack_depth = reusable;
    return node ? node : STACK_EMPTY;
}

/* The API cannot name a class or a C method without allocating, so these stacks have neither. */
uint32_t stack_from_api(uint32_t lane)
{
    if (!VM.api.profile_frames)
        return STACK_LOST;
    struct lane_memory *memory = lane_memory(lane);
    memory->stack_depth = 0;
    int depth = RUBY(int, profile_frames, int, int, VALUE *, int *)(
        0, STACK_MAX_FRAMES + 1, memory->profiled.frames, memory->profiled.lines);

    uint32_t node = 0;
    if (depth > STACK_MAX_FRAMES) {
        depth = STACK_MAX_FRAMES;
        node = truncation_node();
    } else if (depth > 1 && memory->profiled.lines[depth - 1] == 0) {
        /* The main thread's outermost frame is the VM's dummy frame. */
        depth--;
    }
    while (depth-- > 0) {
        VALUE code = memory->profiled.frames[depth];
        bool is_code =
            code && (object_kind(code) == KIND_ISEQ || object_kind(code) == KIND_METHOD_ENTRY);
        if (!is_code || !is_heap_object(RUBY(VALUE, profile_frame_path, VALUE)(code)))
            continue;
        int line = memory->profiled.lines[depth];
        /* Under a JIT the innermost Ruby frame comes back without its line. */
        if (line == 0 && depth == 0)
            line = current_line();
        struct agent_frame frame = {0};
        uint32_t index = describe_code(code, line, &frame) ? intern_frame(&frame) : 0;
        node = index ? intern_node(node, index) : 0;
        if (!node)
            return STACK_LOST;
    }
    return node ? node : STACK_EMPTY;
}
