#include "agent/ruby/layout_check.h"

#include "agent/ruby/frames.h"
#include "agent/ruby/layout_probe.h"
#include "agent/ruby/names.h"

#define MATCHES_NEEDED 8
#define FRAMES_CHECKED 32
#define MAX_STACK_SIZE (1ULL << 36)
/* Thread-local storage of the modules loaded at start lies just below the thread pointer. */
#define STATIC_TLS_REACH (1U << 20)

static bool locate_context(void)
{
    const struct pointer_path *path = &VM.context;
    uint64_t location = path->root;
    if (path->kind == PATH_TLS_CALL) {
        location = ((uint64_t(*)(uint64_t))path->resolver)(path->root) - arch_thread_pointer();
        /* A libruby that dlopen() loaded has dynamic TLS, whose offset differs between threads. */
        if (-location > STATIC_TLS_REACH)
            return false;
    }
    control.learned.context_in_tls = path->kind != PATH_ABSOLUTE;
    control.learned.context_location = location + path->offsets[0];
    return true;
}

static bool member_is_readable(uint64_t base, uint32_t offset)
{
    return base && is_readable((base + offset) & ~(uint64_t)7, sizeof(VALUE));
}

static bool is_readable_kind(VALUE value, uint32_t kind)
{
    return is_heap_object(value) && is_readable(value, VM.objects.slots.smallest) &&
           object_kind(value) == kind;
}

static bool context_is_sound(uint64_t context)
{
    const struct vm_layout *layout = &VM.layout;
    if (!member_is_readable(context, layout->context_stack) ||
        !member_is_readable(context, layout->context_stack_size) ||
        !member_is_readable(context, layout->context_frame))
        return false;
    if (VM.has_ractors) {
        if (!member_is_readable(context, layout->context_thread))
            return false;
        uint64_t thread = word_at(context + layout->context_thread);
        if (!member_is_readable(thread, layout->thread_ractor) ||
            !member_is_readable(word_at(thread + layout->thread_ractor), 0))
            return false;
    }
    uint64_t stack = word_at(context + layout->context_stack);
    uint64_t frame = innermost_frame(context);
    uint64_t end = frames_end(context);
    return stack <= frame && frame <= end && end - stack < MAX_STACK_SIZE &&
           (end - frame) % layout->frame_size == 0;
}

uint64_t layout_sound_context(void)
{
    if (!VM.has_layout || !ATOMIC_LOAD(VM.layout.frame_size) || !locate_context())
        return 0;
    uint64_t context = current_context();
    return context_is_sound(context) ? context : 0;
}

static bool method_entry_is_sound(VALUE entry)
{
    const struct vm_layout *layout = &VM.layout;
    if (!member_is_readable(entry, layout->method_entry_owner) ||
        !member_is_readable(entry, layout->method_entry_definition))
        return false;
    VALUE owner = word_at(entry + layout->method_entry_owner);
    return (is_readable_kind(owner, T_CLASS) || is_readable_kind(owner, T_MODULE)) &&
           member_is_readable(word_at(entry + layout->method_entry_definition),
                              layout->definition_id);
}

/* An environment is on the VM's stack until a block captures it. Then it points to its object. */
static bool env_is_sound(uint64_t context, uint64_t env)
{
    /* The flags are tagged as a Fixnum, and so is the pointer that Ruby 2.3 has in their place. */
    if (!is_readable(env - 2 * sizeof(VALUE), 4 * sizeof(VALUE)) ||
        !(word_at(env) & RUBY_FIXNUM_FLAG))
        return false;
    if (env >= word_at(context + VM.layout.context_stack) && env < frames_end(context))
        return true;
    return is_readable_kind(env_word(env, VM_ENV_DATA_INDEX_ENV),
                            VM.has_env_flags ? KIND_ENV : T_DATA);
}

static bool frame_is_sound(uint64_t context, uint64_t frame)
{
    const struct vm_layout *layout = &VM.layout;
    if (!is_readable(frame, layout->frame_size) || !env_is_sound(context, frame_env(frame)))
        return false;
    VALUE self = word_at(frame + layout->frame_self);
    if (is_heap_object(self) && !is_readable(self, sizeof(struct RBasic)))
        return false;
    VALUE method = env_method_slot(frame_env(frame));
    if (is_readable_kind(method, KIND_METHOD_ENTRY) && !method_entry_is_sound(method))
        return false;

    VALUE iseq = frame_iseq(frame);
    if (is_heap_object(iseq) && !is_readable(iseq, VM.objects.slots.smallest))
        return false;
    if (!is_ruby_frame(frame))
        return true;
    if (!member_is_readable(iseq, layout->iseq_body) ||
        (frame_is_placeholder(frame) && frame_pc(frame)))
        return false;
    uint64_t body = word_at(iseq + layout->iseq_body);
    return member_is_readable(body, layout->body_size) &&
           member_is_readable(body, layout->body_code);
}

enum verdict {
    MISMATCH,
    NO_EVIDENCE,
    MATCH
};

static enum verdict compare_with_api(void)
{
    if (!VM.has_layout || !locate_context())
        return MISMATCH;
    uint64_t context = current_context();
    if ((!ATOMIC_LOAD(VM.layout.frame_size) && !layout_probe(context)) ||
        !context_is_sound(context))
        return MISMATCH;

    uint64_t nearest = 0;
    uint32_t checked = 0;
    bool any_position = false;
    for (uint64_t frame = innermost_frame(context);
         frame < frames_end(context) && (!nearest || checked < FRAMES_CHECKED);
         frame += VM.layout.frame_size, checked++) {
        if (!frame_is_sound(context, frame))
            return MISMATCH;
        if (!nearest && is_ruby_frame(frame))
            nearest = frame;
        any_position |= is_ruby_frame(frame) && frame_has_position(frame);
    }

    const char *file = current_file();
    if (!nearest)
        return file ? MISMATCH : NO_EVIDENCE;
    if (!frame_has_started(nearest))
        return NO_EVIDENCE;
    if (string_bytes(RUBY(VALUE, profile_frame_path, VALUE)(frame_iseq(nearest))) != file)
        return MISMATCH;
    /* JIT code may not have saved its position yet, but its callers have. */
    if (!frame_has_position(nearest))
        return any_position ? NO_EVIDENCE : MISMATCH;
    return frame_line(nearest, false) == current_line() ? MATCH : MISMATCH;
}

int layout_checked_line(uint64_t frame, bool at_pc)
{
    /* Ruby's own function would read out of bounds for a position that a JIT has not saved. */
    if (!frame_has_position(frame) || !frame_has_started(frame) ||
        frame_line(frame, false) == current_line())
        return frame_line(frame, at_pc);
    control.learned.frame_access = ACCESS_API;
    fast_path_stop();
    return current_line();
}

bool layout_check(void)
{
    enum verdict verdict = compare_with_api();
    if (verdict == MISMATCH)
        control.learned.frame_access = ACCESS_API;
    else if (verdict == MATCH && ++control.learned.checks_passed >= MATCHES_NEEDED)
        control.learned.frame_access = ACCESS_DIRECT;
    return verdict != MISMATCH;
}
