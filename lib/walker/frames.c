/* Names the local variables of the methods that are running in a thread or a fiber. */
#include "walker/walker.h"

#define SAMPLED_ISEQS 64
#define MAX_WORDS_AFTER_TABLE 16
/* Code with this many frames on one stack is recursing, and all that they hold gets one name. */
#define MIN_RECURSION 16
#define FRAME_SP_WORD 1          /* vm_core.h */
#define VM_ENV_FLAG_ESCAPED 0x04 /* vm_core.h */

static void append_bytes(struct walker_label *label, const volatile char *bytes, uint64_t length)
{
    for (uint64_t i = 0; i < length && label->length < WALKER_MAX_TEXT_LENGTH; i++)
        label->bytes[label->length++] = bytes[i];
}

#define APPEND(label, literal) append_bytes(label, literal, sizeof(literal) - 1)

static void append_string(const struct walker *walker, struct walker_label *label, VALUE string)
{
    if (type_of(string) == T_STRING)
        append_bytes(label, bytes_of(walker, string), length_of(walker, string));
}

static void append_place(const struct walker *walker, struct walker_label *label, VALUE iseq)
{
    append_string(walker, label, RUBY(walker, iseq_label, iseq));
    APPEND(label, " at ");
    append_string(walker, label, RUBY(walker, iseq_path, iseq));
    int64_t line = fixnum_value(RUBY(walker, iseq_first_lineno, iseq));
    if (line <= 0)
        return;
    APPEND(label, ":");
    int64_t unit = 1;
    while (unit <= line / 10)
        unit *= 10;
    for (; unit; unit /= 10)
        append_bytes(label, &"0123456789"[line / unit % 10], 1);
}

/* Besides the indexes of an iseq's variables. */
enum {
    SLOT_SELF = -1,
    SLOT_RECURSION = -2
};

static uint32_t text_of_slot(struct walker *walker, VALUE iseq, int64_t slot)
{
    struct walker_text *known =
        remembered_text(walker, TEXT_PLAIN, iseq ^ (uint64_t)(slot - SLOT_RECURSION + 1) << 48);
    if (known->number)
        return known->number;
    struct walker_label *label = &frames_of(walker)->label;
    label->length = 0;
    if (slot == SLOT_RECURSION) {
        APPEND(label, RECURSION_PREFIX);
    } else if (slot == SLOT_SELF) {
        APPEND(label, LOCAL_PREFIX "self in ");
    } else {
        VALUE table = word_of(body_of(walker, iseq), walker->local_table_offset);
        VALUE name = RUBY(walker, id2str, word_of(table, (size_t)slot));
        /* The compiler's own variables have no names. */
        if (type_of(name) != T_STRING)
            return 0;
        APPEND(label, LOCAL_PREFIX);
        append_string(walker, label, name);
        APPEND(label, " in ");
    }
    append_place(walker, label, iseq);
    return known->number = send_text(walker, TEXT_PLAIN, label->bytes, label->length);
}

static void send_slot(struct walker *walker, VALUE iseq, int64_t slot, VALUE value)
{
    if (index_of(walker, value))
        send_name(walker, text_of_slot(walker, iseq, slot), value);
}

/*
 * Finds `local_table_size`: the member that most often has the number of variables that Ruby lists.
 * The two differ in blocks, and where the compiler has added variables.
 */
void find_local_count(struct walker *walker)
{
    uint8_t votes[MAX_WORDS_AFTER_TABLE] = {0};
    uint32_t sampled = 0;
    if (!frames_of(walker)->layout.frame_size)
        return;
    for (struct walker_cursor at = {0}; sampled < SAMPLED_ISEQS && next_object(walker, &at);) {
        VALUE iseq = at.object;
        if (kind_of(walker, iseq) != KIND_ISEQ || !body_of(walker, iseq))
            continue;
        if (!walker->local_table_offset)
            find_local_table(walker, iseq);
        VALUE table = body_of(walker, iseq) + walker->local_table_offset * sizeof(VALUE);
        if (!walker->local_table_offset || !word_of(table, 0))
            continue;
        uint64_t count = length_of(walker, RUBY(walker, iseq_local_variables, iseq));
        for (uint32_t k = 1; count && k < MAX_WORDS_AFTER_TABLE; k++)
            votes[k] += (uint32_t)word_of(table, k) == count;
        sampled++;
    }
    uint32_t best = 0;
    for (uint32_t k = 1; k < MAX_WORDS_AFTER_TABLE; k++)
        best = votes[k] > votes[best] ? k : best;
    if (best)
        frames_of(walker)->local_count_offset = walker->local_table_offset + best;
}

/* 0 unless the frame runs Ruby code that the walk has reached. */
static VALUE iseq_of_frame(struct walker *walker, uint64_t frame)
{
    const struct vm_layout *layout = &frames_of(walker)->layout;
    VALUE iseq = word_of(frame + layout->frame_iseq, 0);
    VALUE ep = word_of(frame + layout->frame_ep, 0);
    /* The GC reads each frame's environment too. A probe would be a traced system call a frame. */
    bool is_ruby = index_of(walker, iseq) && kind_of(walker, iseq) == KIND_ISEQ && ep &&
                   !(word_of(ep, 0) & VM_FRAME_FLAG_CFRAME);
    return is_ruby ? iseq : 0;
}

/* NULL if the table is full. The entries of other stacks count as free. */
static struct walker_depth *depth_of(struct walker *walker, VALUE iseq)
{
    for (uint32_t attempt = 0; attempt < 8; attempt++) {
        struct walker_depth *depth =
            &frames_of(walker)->depths[(iseq / sizeof(VALUE) + attempt) % WALKER_DEPTH_SLOTS];
        if (depth->owner != walker->owner)
            *depth = (struct walker_depth){iseq, walker->owner, 0};
        if (depth->iseq == iseq)
            return depth;
    }
    return NULL;
}

/* Gives the frame's first variable, or NULL if `count` of them do not fit where they should be. */
static const VALUE *find_variables(struct walker *walker, uint64_t frame, uint32_t count)
{
    const struct vm_layout *layout = &frames_of(walker)->layout;
    const VALUE *ep = (const VALUE *)word_of(frame + layout->frame_ep, 0);
    const VALUE *first = ep + 1 - VM_ENV_DATA_SIZE - count;
    if (ep[0] & VM_ENV_FLAG_ESCAPED) {
        VALUE env = ep[VM_ENV_DATA_INDEX_ENV];
        bool fits = index_of(walker, env) && kind_of(walker, env) == KIND_ENV &&
                    ((const struct rb_env *)env)->env == first;
        return fits ? first : NULL;
    }
    /* They follow the caller's operands and, in a method, the receiver. */
    const VALUE *callers_sp = (const VALUE *)word_of(frame + layout->frame_size, FRAME_SP_WORD);
    return first == callers_sp || first == callers_sp + 1 ? first : NULL;
}

/* `recursing` is the code after which a recursion is named, or 0 if this frame is in none. */
static void send_frame(struct walker *walker, uint64_t frame, VALUE iseq, VALUE recursing)
{
    const struct walker_frames *frames = frames_of(walker);
    VALUE code = recursing ? recursing : iseq;
    uint32_t count = (uint32_t)word_of(body_of(walker, iseq), frames->local_count_offset);
    const VALUE *variables = find_variables(walker, frame, count);
    for (uint32_t i = 0; variables && i < count; i++)
        send_slot(walker, code, recursing ? SLOT_RECURSION : (int64_t)i, variables[i]);
    send_slot(walker, code, recursing ? SLOT_RECURSION : SLOT_SELF,
              word_of(frame + frames->layout.frame_self, 0));
}

/* Sends the operands too, since a recursion need not keep its objects in variables. */
static void send_words(struct walker *walker, uint64_t frame, uint64_t stack, VALUE recursing)
{
    uint64_t start = word_of(frame + frames_of(walker)->layout.frame_size, FRAME_SP_WORD);
    uint64_t end = word_of(frame, FRAME_SP_WORD);
    for (uint64_t at = start; at >= stack && at < end && end <= frame; at += sizeof(VALUE)) {
        if (index_of(walker, word_of(at, 0)) && type_of(word_of(at, 0)) != T_IMEMO)
            send_slot(walker, recursing, SLOT_RECURSION, word_of(at, 0));
    }
}

/* The outermost frames come first, since their names last the longest. */
void send_frames(struct walker *walker, uint64_t context)
{
    const struct vm_layout *layout = &frames_of(walker)->layout;
    if (!frames_of(walker)->local_count_offset)
        return;
    uint64_t stack = word_of(context + layout->context_stack, 0);
    uint64_t end = stack + word_of(context + layout->context_stack_size, 0) * sizeof(VALUE);
    uint64_t innermost = word_of(context + layout->context_frame, 0);
    if (!stack || innermost < stack || innermost >= end || (end - innermost) % layout->frame_size)
        return;
    /* The frame at the very end is a dummy. */
    uint64_t outermost = end - 2ULL * layout->frame_size;
    for (uint64_t frame = outermost; frame >= innermost; frame -= layout->frame_size) {
        VALUE iseq = iseq_of_frame(walker, frame);
        struct walker_depth *depth = iseq ? depth_of(walker, iseq) : NULL;
        if (depth)
            depth->frames++;
    }
    VALUE recursing = 0;
    for (uint64_t frame = outermost; frame >= innermost; frame -= layout->frame_size) {
        VALUE iseq = iseq_of_frame(walker, frame);
        const struct walker_depth *depth = iseq ? depth_of(walker, iseq) : NULL;
        if (iseq && (!depth || depth->frames < MIN_RECURSION))
            recursing = 0;
        else if (!recursing)
            recursing = iseq;
        if (iseq)
            send_frame(walker, frame, iseq, recursing);
        if (recursing)
            send_words(walker, frame, stack, recursing);
    }
}
