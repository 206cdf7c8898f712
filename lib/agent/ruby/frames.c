#include "agent/ruby/frames.h"

#include "agent/ruby/names.h"

static uint64_t frame_position(uint64_t frame)
{
    uint64_t body = word_at(frame_iseq(frame) + VM.layout.iseq_body);
    return (frame_pc(frame) - word_at(body + VM.layout.body_code)) / sizeof(VALUE);
}

static uint64_t code_size(uint64_t frame)
{
    uint64_t body = word_at(frame_iseq(frame) + VM.layout.iseq_body);
    return *(const uint32_t *)(body + VM.layout.body_size);
}

bool frame_has_position(uint64_t frame)
{
    return frame_pc(frame) && frame_position(frame) <= code_size(frame);
}

bool frame_has_started(uint64_t frame)
{
    return frame_pc(frame) && frame_position(frame) != 0;
}

int frame_line(uint64_t frame, bool at_pc)
{
    if (frame_is_placeholder(frame))
        return 0;
    if (frame_has_position(frame)) {
        uint64_t position = frame_position(frame);
        /* The last instruction only returns, so the object is from the one before after all. */
        if (position && !(at_pc && position + 1 < code_size(frame)))
            position -= VM.line_bias;
        int line = RUBY(int, iseq_line_no, VALUE, uint64_t)(frame_iseq(frame), position);
        if (line)
            return line;
    }
    VALUE first_line = RUBY(VALUE, profile_frame_first_lineno, VALUE)(frame_iseq(frame));
    return first_line & RUBY_FIXNUM_FLAG ? (int)fixnum_value(first_line) : 0;
}

VALUE frame_method_entry(uint64_t frame)
{
    VALUE found = frame_method_slot(frame);
    if (is_heap_object(found) && object_kind(found) == KIND_SVAR)
        found = ((const struct vm_svar *)found)->cref_or_me;
    return is_heap_object(found) && object_kind(found) == KIND_METHOD_ENTRY ? found : 0;
}

uint64_t method_id(VALUE method_entry)
{
    uint64_t definition = word_at(method_entry + VM.layout.method_entry_definition);
    return definition ? word_at(definition + VM.layout.definition_id) : 0;
}

const char *frame_label(uint64_t frame)
{
    return string_bytes(RUBY(VALUE, profile_frame_label, VALUE)(frame_iseq(frame)));
}

uint64_t frame_c_function(uint64_t frame)
{
    VALUE method = frame_method_entry(frame);
    uint64_t definition = method ? word_at(method + VM.layout.method_entry_definition) : 0;
    if (!definition)
        return 0;
    return ((const struct rb_method_cfunc_struct *)(definition + VM.layout.definition_id) - 1)
        ->func;
}
