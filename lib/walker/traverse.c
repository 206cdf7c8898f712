/* Follows references from the roots, breadth first, as Ruby's own marking functions give them. */
#include "abi/agent.h"
#include "walker/walker.h"

#define LOOK_AHEAD 8

static uint32_t sparse_entry(const struct walker_setup *setup, VALUE object)
{
    const struct sparse_record *records = (const struct sparse_record *)setup->shadow_chunks;
    uint32_t index = *(const uint32_t *)(setup->shadow_directory +
                                         sparse_head_offset(object, setup->shadow_mask));
    for (uint32_t steps = 0; index && index < setup->sparse_capacity && steps < SPARSE_MAX_STEPS;
         steps++) {
        if (records[index].object == object)
            return records[index].entry;
        index = records[index].next;
    }
    return 0;
}

static uint32_t dense_entry(const struct walker_setup *setup, VALUE object)
{
    const uint64_t *directory = (const uint64_t *)setup->shadow_directory;
    const uint32_t *chunks = (const uint32_t *)setup->shadow_chunks;
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    for (uint32_t attempt = 0; directory && attempt < SHADOW_PROBES; attempt++) {
        uint64_t entry = directory[shadow_probe(granule, attempt, setup->shadow_mask)];
        uint64_t chunk = shadow_chunk_of(entry);
        if (!entry)
            break;
        if (entry >> SHADOW_CHUNK_BITS != granule)
            continue;
        uint32_t smallest = setup->traits.slots.smallest;
        return chunks[chunk * shadow_chunk_entries(smallest) +
                      shadow_index_in_chunk(object, smallest)];
    }
    return 0;
}

static uint32_t recorded_row(const struct walker_setup *setup, VALUE object)
{
    uint32_t row =
        setup->sparse_capacity ? sparse_entry(setup, object) : dense_entry(setup, object);
    return shadow_entry_is_stale(row, setup->epoch) ? 0 : row;
}

static void found_root(const char *kind, VALUE object, struct walker *walker)
{
    uint32_t index = index_visit(walker, object);
    if (index)
        send_pair(walker, RECORD_ROOT, text_of_c_string(walker, kind), index);
}

static int found_finalizers(VALUE object, VALUE finalizers, struct walker *walker)
{
    (void)object;
    found_root("finalizers", finalizers, walker);
    return ST_CONTINUE;
}

static void send_roots(struct walker *walker)
{
    const struct walker_setup *setup = &walker->setup;
    if (setup->on_main_thread)
        become_main_thread(walker);
    if (setup->context_variable)
        walker->walking_context = word_of(setup->context_variable, 0);
    RUBY(walker, objspace_reachable_objects_from_root, (VALUE)found_root, walker);
    if (setup->finalizer_table)
        RUBY(walker, st_foreach, setup->finalizer_table, found_finalizers, walker);
}

static void found_reference(VALUE object, struct walker *walker)
{
    uint32_t index = object == walker->current_class ? 0 : index_visit(walker, object);
    if (index)
        send_reference(walker, index);
}

/*
 * Bytes that a String does not own are not read: many can share one large buffer, and it may be in
 * a mapping that the copy lacks. Two such Strings count as equal if they have the very same bytes.
 */
static void send_digest(struct walker *walker, VALUE string, uint64_t length, uint64_t size)
{
    const struct digest_key *key = &walker->setup.digest_key;
    VALUE flags = object_flags(string);
    uint64_t encoding = flags >> RUBY_ENCODING_SHIFT & RUBY_ENCODING_INLINE_MAX;
    const char *bytes = bytes_of(walker, string);
    bool is_borrowed = flags & RSTRING_NOEMBED &&
                       (flags & walker->setup.traits.shared_flag || size < length + MIN_SLOT_SIZE);
    uint64_t digest = is_borrowed ? digest_mix(key, digest_mix(key, encoding, length), (VALUE)bytes)
                                  : digest_of_bytes(key, encoding, bytes, length);
    send_pair(walker, RECORD_DIGEST, (uint32_t)digest, (uint32_t)(digest >> 32));
}

static void send_object(struct walker *walker, VALUE object)
{
    uint32_t inner = 0;
    if (type_of(object) == T_DATA)
        inner =
            text_of_c_string(walker, (const char *)RUBY(walker, objspace_data_type_name, object));
    struct record_object *record = send_record(walker, RECORD_OBJECT, sizeof(*record));
    walker->status.done++;
    record->flags = (uint32_t)object_flags(object);
    record->address = object;
    record->row = recorded_row(&walker->setup, object);
    record->class_object = index_visit(walker, class_of(object));
    uint64_t length = inner ? inner : length_of(walker, object);
    record->length = length < UINT32_MAX ? (uint32_t)length : UINT32_MAX;
    record->bytes = RUBY(walker, obj_memsize_of, object);
    if (walker->setup.wants_digests && type_of(object) == T_STRING)
        send_digest(walker, object, length, record->bytes);
}

static void send_references(struct walker *walker, VALUE object, uint32_t index)
{
    /* If send_object() crashed, a blank record keeps the later objects' numbers right. */
    if (walker->status.done < index) {
        struct record_object *record = send_record(walker, RECORD_OBJECT, sizeof(*record));
        walker->status.done++;
        record->address = object;
        record->flags = T_DATA;
    }
    walker->current_class = class_of(object);
    RUBY(walker, objspace_reachable_objects_from, object, found_reference, walker);
}

void walker_walk(struct walker *walker)
{
    if (!walker->walk_step) {
        walker->walk_step = 2;
        send_roots(walker);
    }
    /* Two steps an object. Each is counted before it is taken, so that a crash skips it. */
    while (walker->walk_step / 2 <= walker->status.found) {
        uint64_t step = walker->walk_step++;
        if (step % 2) {
            send_references(walker, walker->walked.object, (uint32_t)(step / 2));
            continue;
        }
        while (walker->prefetched.index < step / 2 + LOOK_AHEAD &&
               next_object(walker, &walker->prefetched))
            __builtin_prefetch((const void *)walker->prefetched.object);
        send_object(walker, next_object(walker, &walker->walked));
    }
}
