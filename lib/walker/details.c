/* Sends what is particular to each type of object. */
#include "walker/walker.h"

static void send_detail(struct walker *walker, struct record_detail detail)
{
    struct record_detail *record = send_record(walker, RECORD_DETAIL, sizeof(*record));
    detail.tag = record->tag;
    detail.object = walker->owner;
    *record = detail;
}

/* Only a dead Thread gets a name, which is what heap_is_dead_thread() tests. */
void send_dead_thread(struct walker *walker)
{
    uint32_t name = text_of_c_string(walker, "dead");
    send_detail(walker, (struct record_detail){.name = name});
}

static void send_module(struct walker *walker, VALUE module)
{
    struct record_detail detail = {0};
    if (type_of(module) != T_MODULE)
        detail.superclass = index_of(walker, RUBY(walker, class_get_superclass, module));
    detail.singleton = type_of(module) == T_CLASS && RUBY(walker, class_real, module) != module;
    if (type_of(module) != T_ICLASS && class_of(module) && !detail.singleton)
        detail.name = text_of_string(walker, TEXT_PLAIN, RUBY(walker, mod_name, module));
    send_detail(walker, detail);
}

static void send_code(struct walker *walker, VALUE iseq)
{
    if (kind_of(walker, iseq) != KIND_ISEQ)
        return;
    struct record_detail detail = {0};
    detail.name = text_of_string(walker, TEXT_PLAIN, RUBY(walker, iseq_label, iseq));
    detail.file = text_of_string(walker, TEXT_PLAIN, RUBY(walker, iseq_path, iseq));
    detail.line = (int32_t)fixnum_value(RUBY(walker, iseq_first_lineno, iseq));
    send_detail(walker, detail);
}

static void send_method_entry(struct walker *walker, VALUE entry)
{
    uint32_t name =
        text_of_id(walker, TEXT_PLAIN, ((const struct rb_method_entry_struct *)entry)->called_id);
    send_detail(walker, (struct record_detail){.name = name});
}

static void send_file(struct walker *walker, VALUE file)
{
    VALUE io = ((const struct RFile *)file)->fptr;
    if (!io)
        return;
    /* rb_io_t (ruby/io.h) starts with `stdio_file` and `fd`. From 2.7 on, `self` precedes them. */
    int32_t fd = (int32_t)word_of(io, word_of(io, 0) == file ? 2 : 1);
    send_detail(walker, (struct record_detail){.open_fd = fd < 0 ? 0 : (uint32_t)fd + 1});
}

static void send_contents(struct walker *walker, VALUE string)
{
    if (!walker->setup.wants_contents || type_of(string) != T_STRING)
        return;
    const char *bytes = bytes_of(walker, string);
    struct record_contents *record = send_record(walker, RECORD_CONTENTS, sizeof(*record));
    record->object = walker->owner;
    record->address = (uint64_t)bytes;
    record->size = length_of(walker, string);
}

static void send_encoding(struct walker *walker, VALUE string)
{
    uint32_t index = object_flags(string) >> RUBY_ENCODING_SHIFT & RUBY_ENCODING_INLINE_MAX;
    if (walker->encoding_sent[index] || index == RUBY_ENCODING_INLINE_MAX)
        return;
    walker->encoding_sent[index] = true;
    const struct OnigEncodingTypeST *encoding = (const void *)RUBY(walker, enc_from_index, index);
    send_pair(walker, RECORD_ENCODING, text_of_c_string(walker, encoding->name), index);
}

static void send_data(struct walker *walker, VALUE object)
{
    if (RUBY(walker, obj_is_proc, object))
        send_code(walker, RUBY(walker, proc_get_iseq, object, NULL));
    else if (RUBY(walker, obj_is_method, object))
        send_code(walker, RUBY(walker, method_iseq, object));
}

void send_details(struct walker *walker, VALUE object)
{
    uint32_t kind = kind_of(walker, object);
    if (kind == T_CLASS || kind == T_MODULE || kind == T_ICLASS) {
        send_module(walker, object);
    } else if (kind == T_DATA) {
        send_data(walker, object);
    } else if (!walker->setup.wants_details) {
        return;
    } else if (kind == T_STRING) {
        send_encoding(walker, object);
        send_contents(walker, object);
    } else if (kind == T_SYMBOL) {
        send_contents(walker, RUBY(walker, sym2str, object));
    } else if (kind == T_FILE) {
        send_file(walker, object);
    } else if (kind == KIND_ISEQ) {
        send_code(walker, object);
    } else if (kind == KIND_METHOD_ENTRY) {
        send_method_entry(walker, object);
    }
}
