/* Fills the buffer, and has the host empty it. It never holds half a record. */
#include "agent_arch.h"
#include "walker/walker.h"

static uint32_t *make_room(struct walker *walker, size_t words)
{
    if (walker->status.used + words > WALKER_BUFFER_WORDS) {
        arch_trap();
        walker->status.used = 0;
    }
    return &walker->buffer[walker->status.used];
}

static uint32_t *take_words(struct walker *walker, size_t words)
{
    uint32_t *start = make_room(walker, words);
    walker->status.used += (uint32_t)words;
    return start;
}

void *send_record(struct walker *walker, enum record_tag tag, size_t size)
{
    volatile uint32_t *words = take_words(walker, size / sizeof(uint32_t));
    words[0] = RECORD_BIT | tag;
    for (size_t i = 1; i < size / sizeof(uint32_t); i++)
        words[i] = 0;
    return (void *)words;
}

void send_pair(struct walker *walker, enum record_tag tag, uint32_t first, uint32_t second)
{
    *(struct record_pair *)take_words(walker, 3) =
        (struct record_pair){RECORD_BIT | tag, first, second};
}

void send_reference(struct walker *walker, uint32_t target)
{
    *take_words(walker, 1) = target;
}

uint32_t send_text(struct walker *walker, enum text_kind kind, const char *bytes, uint64_t length)
{
    length = length < WALKER_MAX_TEXT_LENGTH ? length : WALKER_MAX_TEXT_LENGTH;
    uint32_t words = (uint32_t)(length + 3) / 4;
    /* The bytes come first, since reading them can crash. */
    volatile char *copy = (char *)(make_room(walker, 3 + words) + 3);
    for (uint64_t i = 0; i < length; i++)
        copy[i] = bytes[i];
    send_pair(walker, RECORD_TEXT, kind, (uint32_t)length);
    walker->status.used += words;
    return ++walker->texts_sent;
}

/*
 * The cache entry for a text, whose `number` is 0 until it is sent. A key's low bits tell IDs,
 * C strings and objects apart.
 */
struct walker_text *remembered_text(struct walker *walker, enum text_kind kind, uint64_t key)
{
    struct walker_text *text =
        &walker->texts[((key + kind) * 0x9e3779b97f4a7c15U >> 32) % WALKER_TEXT_SLOTS];
    if (text->key != key || text->kind != kind)
        *text = (struct walker_text){key, kind, 0};
    return text;
}

uint32_t text_of_c_string(struct walker *walker, const char *text)
{
    struct walker_text *known = remembered_text(walker, TEXT_PLAIN, (uint64_t)text << 2 | 2);
    if (known->number || !text)
        return known->number;
    uint64_t length = 0;
    while (((const volatile char *)text)[length])
        length++;
    return known->number = send_text(walker, TEXT_PLAIN, text, length);
}

uint32_t text_of_string(struct walker *walker, enum text_kind kind, VALUE string)
{
    if (type_of(string) != T_STRING)
        return 0;
    struct walker_text *known = remembered_text(walker, kind, string);
    if (!known->number)
        known->number =
            send_text(walker, kind, bytes_of(walker, string), length_of(walker, string));
    return known->number;
}

uint32_t text_of_id(struct walker *walker, enum text_kind kind, VALUE id)
{
    struct walker_text *known = remembered_text(walker, kind, id << 1 | 1);
    VALUE string = known->number ? 0 : RUBY(walker, id2str, id);
    if (type_of(string) == T_STRING)
        known->number =
            send_text(walker, kind, bytes_of(walker, string), length_of(walker, string));
    return known->number;
}

void send_name(struct walker *walker, uint32_t text, VALUE target)
{
    uint32_t index = index_of(walker, target);
    if (!text || !index)
        return;
    if (walker->owner_sent != walker->owner)
        send_pair(walker, RECORD_OWNER, walker->owner, 0);
    walker->owner_sent = walker->owner;
    send_pair(walker, RECORD_NAME, text, index);
}

void send_named_by_id(struct walker *walker, enum text_kind kind, VALUE id, VALUE target)
{
    if (is_heap_object(target))
        send_name(walker, text_of_id(walker, kind, id), target);
}
