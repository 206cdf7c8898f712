#include "freestanding/ruby/sizes.h"

#include "freestanding/ruby/internals.h"
#include "freestanding/ruby/objects.h"

#define WORD sizeof(VALUE)
/* No buffer is this large, and the pointers that can take a capacity's place are larger. */
#define MAX_BUFFER_BYTES (1ULL << 40)
#define MAX_ENTRY_POWER 34
#define VM_WORDS_SEARCHED 128

/* The words of a slot whose contents are not embedded. */
enum {
    WORD_FLAGS,
    WORD_LENGTH = 2, /* of a String, an Array, a Struct or an Integer */
    WORD_TABLE = 2,  /* of a Hash, or of an object that has no shape */
    WORD_ARRAY_CAPACITY = 3,
    WORD_EMBEDDED_TABLE = 3,
    WORD_STRING_BYTES = 3,
    WORD_STRING_CAPACITY = 4,
    WORD_ARRAY_ELEMENTS = 4,
};

static uint64_t array_bytes(uint64_t count, uint64_t item_size)
{
    return count < MAX_BUFFER_BYTES / item_size ? count * item_size : 0;
}

uint64_t sequence_buffer_bytes(const struct object_traits *traits, const uint64_t *slot)
{
    uint64_t flags = slot[WORD_FLAGS], length = slot[WORD_LENGTH];
    if (flags & traits->shared_flag)
        return 0;
    if ((flags & T_MASK) == T_STRING) {
        uint64_t capacity = slot[WORD_STRING_CAPACITY];
        bool owns_buffer = (flags & (RSTRING_NOEMBED | STR_NOFREE)) == RSTRING_NOEMBED;
        return owns_buffer && length <= capacity ? array_bytes(capacity + 1, 1) : 0;
    }
    if ((flags & T_MASK) != T_ARRAY || flags & RARRAY_EMBED_FLAG)
        return 0;
    /* An Array that others share has their number in place of its capacity. */
    if (flags & traits->sizes.array_root_flag)
        return array_bytes(length, WORD);
    return length <= slot[WORD_ARRAY_CAPACITY] ? array_bytes(slot[WORD_ARRAY_CAPACITY], WORD) : 0;
}

/* st_memsize(), without the struct itself. */
static uint64_t open_table_bytes(const struct st_table *table)
{
    uint8_t power = table->entry_power;
    if (power > MAX_ENTRY_POWER || table->bin_power != power + 1 || table->size_ind > 3 ||
        table->entries_bound > 1ULL << power || table->num_entries > table->entries_bound)
        return 0;
    uint64_t bins = table->bins ? 1ULL << table->bin_power << table->size_ind : 0;
    return (sizeof(struct st_table_entry) << power) + bins;
}

static uint64_t chained_table_bytes(const struct memory_reader *memory, uint64_t address)
{
    struct st_table_2_3 table;
    if (!MEMORY_READ(memory, address, table))
        return 0;
    uint64_t entries = table.entries_packed ? 0 : table.num_entries;
    return ST_TABLE_2_3_SIZE + array_bytes(table.num_bins, WORD) +
           array_bytes(entries, ST_TABLE_ENTRY_2_3_SIZE);
}

static uint64_t table_bytes(const struct object_sizer *sizer, uint64_t address)
{
    struct st_table table;
    if (!address)
        return 0;
    if (sizer->traits->sizes.hashes == HASHES_CHAINED)
        return chained_table_bytes(&sizer->memory, address);
    return MEMORY_READ(&sizer->memory, address, table) ? sizeof(table) + open_table_bytes(&table)
                                                       : 0;
}

/* Ruby 3.2 began with an rb_id_table. An st_table never starts with a power of two. */
static uint64_t variable_table_bytes(const struct object_sizer *sizer, uint64_t address)
{
    struct rb_id_table table;
    if (sizer->traits->sizes.fields == FIELDS_BY_SHAPE_IN_VM &&
        MEMORY_READ(&sizer->memory, address, table) && table.capa > 0 &&
        !(table.capa & (table.capa - 1)))
        return sizeof(table) + (uint64_t)table.capa * sizeof(*table.items);
    return table_bytes(sizer, address);
}

static uint64_t hash_bytes(const struct object_sizer *sizer, const uint64_t *slot,
                           uint32_t slot_size)
{
    enum hash_form form = sizer->traits->sizes.hashes;
    bool is_small = !(slot[WORD_FLAGS] & RHASH_ST_TABLE_FLAG);
    if (form == HASHES_EMBEDDED) {
        bool fits = slot_size >= WORD_EMBEDDED_TABLE * WORD + sizeof(struct st_table);
        return is_small || !fits ? 0 : open_table_bytes((const void *)&slot[WORD_EMBEDDED_TABLE]);
    }
    if (is_small && form == HASHES_SMALL_2_6)
        return AR_TABLE_2_6_SIZE;
    if (is_small && form == HASHES_SMALL)
        return slot[WORD_TABLE] ? AR_TABLE_SIZE : 0;
    return table_bytes(sizer, slot[WORD_TABLE]);
}

static uint32_t shape_capacity(struct object_sizer *sizer, uint32_t id)
{
    const struct size_traits *traits = &sizer->traits->sizes;
    __typeof__(sizer->cache[0]) *cached = &sizer->cache[id % SHAPES_CACHED];
    if (cached->id != id + 1) {
        uint64_t at = traits->shape_capacity;
        uint64_t shape = sizer->shapes + (uint64_t)id * traits->shape_size;
        /* The member ends its word. The agent's reader takes only whole words. */
        uint64_t word = memory_word(&sizer->memory, shape + at - at % WORD);
        cached->id = id + 1;
        cached->capacity = (uint32_t)(word >> at % WORD * 8);
    }
    return cached->capacity;
}

static uint64_t fields_bytes(struct object_sizer *sizer, const uint64_t *slot, uint32_t slot_size)
{
    const struct size_traits *traits = &sizer->traits->sizes;
    uint64_t flags = slot[WORD_FLAGS];
    uint32_t shape = (uint32_t)(flags >> SHAPE_FLAG_SHIFT);
    if (traits->fields == FIELDS_COUNTED)
        return flags & ROBJECT_EMBED ? 0 : array_bytes((uint32_t)slot[WORD_LENGTH], WORD);
    if (traits->fields != FIELDS_BY_FLAGGED_SHAPE) {
        if (shape == traits->complex_shape)
            return variable_table_bytes(sizer, slot[WORD_TABLE]);
        return flags & ROBJECT_EMBED ? 0 : array_bytes(shape_capacity(sizer, shape), WORD);
    }
    if (!(flags & ROBJECT_HEAP))
        return 0;
    if (shape & SHAPE_ID_FL_TOO_COMPLEX)
        return table_bytes(sizer, slot[WORD_TABLE]);
    uint64_t outside = shape_capacity(sizer, shape & SHAPE_ID_OFFSET_MASK) * WORD;
    uint64_t embedded = slot_size - sizeof(struct RBasic);
    return outside > embedded ? outside : embedded;
}

uint64_t object_buffer_bytes(struct object_sizer *sizer, const uint64_t *slot, uint32_t slot_size)
{
    uint64_t flags = slot[WORD_FLAGS];
    switch (flags & T_MASK) {
    case T_HASH:
        return hash_bytes(sizer, slot, slot_size);
    case T_OBJECT:
        return fields_bytes(sizer, slot, slot_size);
    case T_STRUCT:
        return flags & sizer->traits->sizes.struct_length_mask
                   ? 0
                   : array_bytes(slot[WORD_LENGTH], WORD);
    case T_BIGNUM:
        return flags & BIGNUM_EMBED_FLAG ? 0 : array_bytes(slot[WORD_LENGTH], SIZEOF_BDIGIT);
    default:
        return sequence_buffer_bytes(sizer->traits, slot);
    }
}

uint64_t object_large_buffer(const struct object_sizer *sizer, const uint64_t *slot,
                             uint32_t slot_size, uint64_t min_bytes)
{
    uint64_t type = slot[WORD_FLAGS] & T_MASK;
    if (type != T_HASH)
        return sequence_buffer_bytes(sizer->traits, slot) < min_bytes
                   ? 0
                   : slot[type == T_STRING ? WORD_STRING_BYTES : WORD_ARRAY_ELEMENTS];
    enum hash_form form = sizer->traits->sizes.hashes;
    if (form == HASHES_CHAINED || hash_bytes(sizer, slot, slot_size) < min_bytes)
        return 0;
    return form == HASHES_EMBEDDED
               ? ((const struct st_table *)&slot[WORD_EMBEDDED_TABLE])->entries
               : memory_word(&sizer->memory, slot[WORD_TABLE] + offsetof(struct st_table, entries));
}

uint64_t shapes_in_vm(const struct memory_reader *memory, uint64_t vm_struct)
{
    for (uint64_t member = 0; vm_struct && member < VM_WORDS_SEARCHED; member++) {
        /* rb_vm_t has `shape_list` and then `root_shape`, which is that list's first entry. */
        uint64_t list = memory_word(memory, vm_struct + member * WORD);
        struct rb_shape root;
        if (list && list == memory_word(memory, vm_struct + (member + 1) * WORD) &&
            MEMORY_READ(memory, list, root) && root.parent_id == INVALID_SHAPE_ID)
            return list;
    }
    return 0;
}

static uint64_t find_shapes(const struct memory_reader *memory, const struct vm_description *vm)
{
    uint64_t pointer = vm->shapes_variable ? memory_word(memory, vm->shapes_variable) : 0;
    switch (vm->objects.sizes.fields) {
    case FIELDS_BY_SHAPE_IN_VM:
        return shapes_in_vm(memory, pointer);
    case FIELDS_BY_SHAPE:
        return pointer ? memory_word(memory, pointer) : 0;
    default:
        return pointer;
    }
}

bool object_sizer_init(struct object_sizer *sizer, const struct vm_description *vm,
                       struct memory_reader memory)
{
    *sizer = (struct object_sizer){.traits = &vm->objects, .memory = memory};
    enum fields_form fields = vm->objects.sizes.fields;
    if (fields == FIELDS_UNKNOWN || fields == FIELDS_COUNTED)
        return fields == FIELDS_COUNTED;
    sizer->shapes = find_shapes(&memory, vm);
    return sizer->shapes != 0;
}
