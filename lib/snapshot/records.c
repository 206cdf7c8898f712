#include "snapshot/records.h"

#include "base/spill.h"
#include "freestanding/ruby/objects.h"
#include "heap/labels.h"
#include "process/memory.h"
#include "ruby/versions.h"
#include "snapshot/spare_memory.h"

/* An allowance for Strings that point to C literals, which are not in private memory. */
#define CONTENTS_IN_FILES (16U << 20)
/* The copy needs all the room, so what is spilled leaves memory after this much input. */
#define TRIM_INTERVAL (1U << 20)

struct records *records_create(const struct process *copy, int series, bool all_keys)
{
    struct records *records = g_new0(struct records, 1);
    struct heap *heap = records->heap = heap_create();
    heap->has_names = true;
    records->copy = copy;
    records->traits = version_object_traits(series);
    records->all_keys = all_keys;
    records->contents_room = process_private_bytes(copy) + CONTENTS_IN_FILES;
    list_push(&records->texts, 0);
    for (uint32_t sort = 0; sort < G_N_ELEMENTS(records->imemo_details); sort++) {
        const char *name = version_imemo_name(series, sort);
        records->imemo_details[sort] = name ? heap_inner_detail(heap, heap_intern(heap, name)) : 0;
    }
    return records;
}

void records_destroy(struct records *records)
{
    if (records->heap)
        heap_destroy(records->heap);
    large_free(records->texts.at);
    g_free(records);
}

static uint32_t text_numbered(const struct records *records, uint32_t number)
{
    return number < records->texts.count ? records->texts.at[number] : 0;
}

/* An object can be referred to before it is sent. */
static uint32_t target(struct records *records, uint32_t object)
{
    records->highest_target = MAX(records->highest_target, object);
    return object;
}

static bool is_sent(const struct records *records, uint32_t object)
{
    return object && object < records->heap->objects.count;
}

static bool take_object(struct records *records, const struct record_object *record)
{
    struct heap *heap = records->heap;
    uint32_t type = record->flags & T_MASK;
    struct heap_object object = {.address = record->address & HEAP_MAX_ADDRESS,
                                 .type = type & T_MASK,
                                 .frozen = type < HEAP_IMEMO && record->flags & RUBY_FL_FREEZE,
                                 .bytes = MIN(record->bytes, HEAP_MAX_BYTES) & HEAP_MAX_BYTES,
                                 .site = MIN(record->row, ROW_DROPPED) & HEAP_MAX_SITES,
                                 .class_object = target(records, record->class_object)};
    object.promoted = (record->flags & records->traits.promoted_flag) != 0;
    if (heap_has_length(&object))
        object.length = record->length;
    if (type == HEAP_STRING || type == HEAP_ARRAY) {
        object.embedded = type == HEAP_ARRAY ? (record->flags & RARRAY_EMBED_FLAG) != 0
                                             : !(record->flags & RSTRING_NOEMBED);
        object.shared = !object.embedded && record->flags & records->traits.shared_flag;
    }
    if (type == HEAP_STRING) {
        object.encoding = record->flags >> RUBY_ENCODING_SHIFT & RUBY_ENCODING_INLINE_MAX;
        object.interned = (record->flags & RSTRING_FSTR) != 0;
    }
    if (type == HEAP_DATA)
        object.detail = heap_inner_detail(heap, text_numbered(records, record->length));
    if (type == HEAP_IMEMO)
        object.detail =
            records->imemo_details[(record->flags & records->traits.kind_mask) >> FL_USHIFT];
    heap_add_object(heap, &object);
    if (records->reached)
        reached_slots_add(records->reached, object.address);
    return heap_type_name(type) && heap->objects.count < RECORD_BIT;
}

static char *label_of(const struct records *records, enum text_kind kind, const char *text)
{
    switch (kind) {
    case TEXT_CONSTANT:
        return g_strconcat("::", text, NULL);
    case TEXT_VARIABLE:
        /* Ruby keeps some of its own data in variables that have no @. */
        if (g_str_equal(text, "locals"))
            return g_strdup("Thread.current.thread_variables");
        return text[0] == '@' ? g_strdup(text) : NULL;
    case TEXT_MEMBER:
        return g_strconcat(".", text, NULL);
    case TEXT_SYMBOL_KEY:
    case TEXT_STRING_KEY:
        return label_of_key(text, kind == TEXT_SYMBOL_KEY, records->all_keys);
    case TEXT_CLASS_KEY:
        return g_strconcat("[", text, "]", NULL);
    case TEXT_FIBER_LOCAL:
        return label_of_fiber_local(text, records->all_keys);
    default:
        return g_strdup(text);
    }
}

static void take_text(struct records *records, const struct record_pair *record)
{
    g_autofree char *text = g_strndup((const char *)(record + 1), record->second);
    g_autofree char *label = label_of(records, record->first, text);
    uint32_t index = label ? heap_intern(records->heap, label) : 0;
    list_push(&records->texts, index);
}

static bool take_detail(struct records *records, const struct record_detail *record)
{
    struct heap *heap = records->heap;
    if (!is_sent(records, record->object) || heap_has_length(heap_at(heap, record->object)))
        return false;
    struct heap_detail detail = {.name = text_numbered(records, record->name),
                                 .inner = heap_detail(heap, record->object)->inner,
                                 .file = text_numbered(records, record->file),
                                 .line = record->line,
                                 .superclass = target(records, record->superclass),
                                 .open_fd = record->open_fd,
                                 .singleton = record->singleton};
    heap_at(heap, record->object)->detail = heap_add_detail(heap, &detail);
    return true;
}

static void count_input(struct records *records, uint64_t bytes)
{
    records->untrimmed_bytes += bytes;
    if (records->untrimmed_bytes < TRIM_INTERVAL)
        return;
    records->untrimmed_bytes = 0;
    spill_trim();
}

static bool take_contents(struct records *records, const struct record_contents *record)
{
    if (!is_sent(records, record->object) || record->object <= records->last_contents)
        return false;
    records->last_contents = record->object;
    /* As in Ruby's dumps, shared contents are given once, with the String that owns them. */
    if (heap_at(records->heap, record->object)->shared ||
        record->size >= MIN(records->contents_room, UINT32_MAX))
        return true;
    records->contents_room -= record->size;
    char *bytes = heap_add_contents(records->heap, record->object, (uint32_t)record->size);
    for (uint64_t at = 0; at < record->size; at += TRIM_INTERVAL) {
        uint64_t part = MIN(record->size - at, TRIM_INTERVAL);
        if (!process_peek(records->copy, record->address + at, bytes + at, part)) {
            heap_drop_contents(records->heap);
            break;
        }
        count_input(records, part);
    }
    return true;
}

static bool take_pair(struct records *records, enum record_tag tag, const struct record_pair *pair)
{
    struct heap *heap = records->heap;
    uint32_t text = text_numbered(records, pair->first);
    if (tag == RECORD_OWNER) {
        bool ascends = pair->first > records->owner && is_sent(records, pair->first);
        records->owner = pair->first;
        return ascends;
    }
    if (tag == RECORD_DIGEST) {
        struct heap_digest digest = {(uint64_t)pair->second << 32 | pair->first,
                                     heap->objects.count - 1};
        bool is_first = !heap->digests.count ||
                        heap->digests.at[heap->digests.count - 1].object != digest.object;
        list_push(&heap->digests, digest);
        return is_first && heap_at(heap, digest.object)->type == HEAP_STRING;
    }
    if (tag == RECORD_ENCODING)
        heap->encodings[pair->second % HEAP_ENCODINGS] = text;
    else if (!pair->second)
        return false;
    else if (tag == RECORD_ROOT)
        heap_add_root(heap, text, target(records, pair->second));
    else if (text)
        heap_add_name(heap, records->owner,
                      (struct heap_name){target(records, pair->second), text});
    return true;
}

/* In words; 0 if it is no record. */
static size_t record_size(const uint32_t *words, size_t available)
{
    switch (words[0] ^ RECORD_BIT) {
    case RECORD_OBJECT:
        return sizeof(struct record_object) / sizeof(*words);
    case RECORD_DETAIL:
        return sizeof(struct record_detail) / sizeof(*words);
    case RECORD_CONTENTS:
        return sizeof(struct record_contents) / sizeof(*words);
    case RECORD_TEXT:
        return available < 3 ? 0 : 3 + ((size_t)words[2] + 3) / sizeof(*words);
    case RECORD_ROOT:
    case RECORD_OWNER:
    case RECORD_NAME:
    case RECORD_ENCODING:
    case RECORD_DIGEST:
        return sizeof(struct record_pair) / sizeof(*words);
    default:
        return 0;
    }
}

static bool take_record(struct records *records, enum record_tag tag, const void *record)
{
    switch (tag) {
    case RECORD_OBJECT:
        return take_object(records, record);
    case RECORD_DETAIL:
        return take_detail(records, record);
    case RECORD_CONTENTS:
        return take_contents(records, record);
    case RECORD_TEXT:
        take_text(records, record);
        return true;
    default:
        return take_pair(records, tag, record);
    }
}

static size_t take_references(struct records *records, const uint32_t *words, size_t available)
{
    uint32_t count = 0;
    while (count < available && words[count] < RECORD_BIT && target(records, words[count]))
        count++;
    if (!is_sent(records, 1) || records->heap->references.count > HEAP_MAX_ITEMS - count)
        return 0;
    heap_add_references(records->heap, words, count);
    return count;
}

bool records_take(struct records *records, const uint32_t *words, size_t count)
{
    for (size_t at = 0, size = 0; at < count; at += size) {
        bool is_record = words[at] >= RECORD_BIT;
        size = is_record ? record_size(&words[at], count - at)
                         : take_references(records, &words[at], count - at);
        if (!size || size > count - at ||
            (is_record && !take_record(records, words[at] ^ RECORD_BIT, &words[at])))
            return false;
    }
    count_input(records, count * sizeof(*words));
    return true;
}

struct heap *records_finish(struct records *records)
{
    if (!is_sent(records, records->highest_target))
        return NULL;
    return g_steal_pointer(&records->heap);
}
