/* What each type of object refers to, as the collector would mark it. */
#include "heap/labels.h"
#include "process/memory.h"
#include "snapshot/ruby18/reading.h"

#define FL_FREEZE (1U << 10) /* ruby.h */
#define QUNDEF 6             /* ruby.h */
#define SCOPE_MALLOC 1       /* env.h */
#define MAX_LOCALS 65536
#define MAX_KEY_LENGTH 256
#define GLIBC_FILE_DESCRIPTOR 112

/* Flags of ruby.h and string.c, as bit numbers from FL_USHIFT, which differs between editions. */
enum {
    FL_SINGLETON_BIT = 0,
    ELTS_SHARED_BIT = 2,
    STR_ASSOC_BIT = 3,
};

static const uint8_t heap_types[T18_MASK + 1] = {
    [T18_OBJECT] = HEAP_OBJECT, [T18_CLASS] = HEAP_CLASS,   [T18_ICLASS] = HEAP_ICLASS,
    [T18_MODULE] = HEAP_MODULE, [T18_FLOAT] = HEAP_FLOAT,   [T18_STRING] = HEAP_STRING,
    [T18_REGEXP] = HEAP_REGEXP, [T18_ARRAY] = HEAP_ARRAY,   [T18_HASH] = HEAP_HASH,
    [T18_STRUCT] = HEAP_STRUCT, [T18_BIGNUM] = HEAP_BIGNUM, [T18_FILE] = HEAP_FILE,
    [T18_DATA] = HEAP_DATA,     [T18_MATCH] = HEAP_MATCH,   [T18_VARMAP] = HEAP_VARMAP,
    [T18_SCOPE] = HEAP_SCOPE,   [T18_NODE] = HEAP_NODE};

static bool has_flag(const struct reading *reading, const struct ruby18_slot *slot, int flag)
{
    return slot->flags >> (reading->reader->user_shift + flag) & 1;
}

static void name_local(struct reading *reading, uint64_t id, VALUE value)
{
    if (id >= ID18_FIRST_NAME)
        name_reference(reading, value, "", ruby18_id_name(reading->reader, id));
}

/* 0 for a scope whose variables are still on a stack, since the scan of that stack finds them. */
static uint64_t locals_on_heap(const struct reading *reading, const struct ruby18_slot *scope)
{
    bool has_locals = scope->words[1] && scope->words[2] & SCOPE_MALLOC;
    uint64_t count = has_locals ? process_word(reading->process, scope->words[0]) : 0;
    return count <= MAX_LOCALS ? count : 0;
}

void name_locals(struct reading *reading, VALUE holder)
{
    const struct ruby18_slot *slot = find_typed(reading, holder, T18_SCOPE);
    uint64_t count = slot ? locals_on_heap(reading, slot) : 0;
    g_autoptr(GArray) ids = read_words(reading, slot ? slot->words[0] + sizeof(VALUE) : 0, count);
    g_autoptr(GArray) values = read_words(reading, slot ? slot->words[1] : 0, ids->len);
    for (guint i = 0; i < values->len; i++)
        name_local(reading, g_array_index(ids, uint64_t, i), g_array_index(values, uint64_t, i));

    for (; reading->budget && (slot = find_typed(reading, holder, T18_VARMAP)); reading->budget--) {
        name_local(reading, slot->words[0], slot->words[1]);
        holder = slot->words[2];
    }
}

/* One table has a module's constants, its class variables and its own instance variables. */
static void add_variables(struct reading *reading, uint64_t table, uint64_t *size)
{
    g_autoptr(GArray) entries = read_table(reading, table, size);
    for (guint i = 0; i < entries->len; i++) {
        const struct ruby18_entry *entry = &g_array_index(entries, struct ruby18_entry, i);
        const char *name = ruby18_id_name(reading->reader, entry->key);
        refer(reading, entry->value);
        if (name && (*name == '@' || g_ascii_isupper(*name)))
            name_reference(reading, entry->value, *name == '@' ? "" : "::", name);
    }
}

static uint64_t describe_module(struct reading *reading, VALUE address,
                                const struct ruby18_slot *slot, struct heap_detail *detail)
{
    uint64_t size = 0;
    refer(reading, slot->module.superclass);
    /* An iclass shares its tables with the included module, which is charged for them. */
    if (ruby18_type(slot) == T18_ICLASS)
        return 0;
    detail->singleton = has_flag(reading, slot, FL_SINGLETON_BIT);
    g_autofree char *path = detail->singleton ? NULL : ruby18_module_path(reading->reader, address);
    detail->name = path ? heap_intern(reading->heap, path) : 0;
    add_variables(reading, slot->module.variables, &size);
    g_autoptr(GArray) methods = read_table(reading, slot->module.methods, &size);
    for (guint i = 0; i < methods->len; i++)
        refer(reading, g_array_index(methods, struct ruby18_entry, i).value);
    return size;
}

static GBytes *read_string(const struct reading *reading, const struct ruby18_slot *string,
                           uint64_t max_length)
{
    size_t length = MIN(string->sequence.length, max_length);
    g_autofree char *bytes =
        length <= reading->request->memory_size ? g_try_malloc(length + 1) : NULL;
    return bytes && process_peek(reading->process, string->sequence.elements, bytes, length)
               ? g_bytes_new_take(g_steal_pointer(&bytes), length)
               : NULL;
}

static char *label_of(struct reading *reading, VALUE key)
{
    bool show_any = reading->request->strings;
    if ((uint8_t)key == RUBY18_SYMBOL_TAG) {
        const char *name = ruby18_id_name(reading->reader, key >> RUBY18_SYMBOL_SHIFT);
        return name ? label_of_key(name, true, show_any) : NULL;
    }
    if (find_typed(reading, key, T18_CLASS) || find_typed(reading, key, T18_MODULE)) {
        g_autofree char *path = ruby18_module_path(reading->reader, key);
        return path ? g_strconcat("[", path, "]", NULL) : NULL;
    }
    const struct ruby18_slot *string = find_typed(reading, key, T18_STRING);
    g_autoptr(GBytes) bytes = string ? read_string(reading, string, MAX_KEY_LENGTH) : NULL;
    g_autofree char *text =
        bytes ? g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    return text ? label_of_key(text, false, show_any) : NULL;
}

static uint64_t describe_hash(struct reading *reading, const struct ruby18_slot *slot,
                              uint32_t *length)
{
    uint64_t size = 0;
    g_autoptr(GArray) entries = read_table(reading, slot->words[0], &size);
    for (guint i = 0; i < entries->len; i++) {
        const struct ruby18_entry *entry = &g_array_index(entries, struct ruby18_entry, i);
        if (entry->key == QUNDEF)
            continue;
        ++*length;
        refer(reading, entry->key);
        refer(reading, entry->value);
        bool has_label = (reading->request->strings || entries->len <= MAX_HASH_OF_NAMES) &&
                         find_slot(reading, entry->value);
        g_autofree char *label = has_label ? label_of(reading, entry->key) : NULL;
        name_reference(reading, entry->value, "", label);
    }
    refer(reading, slot->words[2]);
    return size;
}

static GArray *members_of(struct reading *reading, VALUE struct_class)
{
    GArray *members = g_hash_table_lookup(reading->members, (void *)struct_class);
    const struct ruby18_slot *klass = find_slot(reading, struct_class);
    for (int depth = 0; !members && klass && depth < MAX_ANCESTORS; depth++) {
        g_autoptr(GArray) variables = read_table(reading, klass->module.variables, NULL);
        for (guint i = 0; !members && i < variables->len; i++) {
            const struct ruby18_entry *entry = &g_array_index(variables, struct ruby18_entry, i);
            const struct ruby18_slot *list = find_typed(reading, entry->value, T18_ARRAY);
            if (list && g_strcmp0(ruby18_id_name(reading->reader, entry->key), "__members__") == 0)
                members = read_words(reading, list->array.elements, list->array.length);
        }
        klass = find_slot(reading, klass->module.superclass);
    }
    if (!g_hash_table_contains(reading->members, (void *)struct_class))
        g_hash_table_insert(reading->members, (void *)struct_class,
                            members ? members : read_words(reading, 0, 0));
    return g_hash_table_lookup(reading->members, (void *)struct_class);
}

static uint64_t describe_struct(struct reading *reading, const struct ruby18_slot *slot)
{
    const GArray *members = members_of(reading, slot->klass);
    g_autoptr(GArray) values = read_words(reading, slot->sequence.elements, slot->sequence.length);
    for (guint i = 0; i < values->len; i++) {
        uint64_t id =
            i < members->len ? g_array_index(members, uint64_t, i) >> RUBY18_SYMBOL_SHIFT : 0;
        const char *name = ruby18_id_name(reading->reader, id);
        refer(reading, g_array_index(values, uint64_t, i));
        name_reference(reading, g_array_index(values, uint64_t, i), ".", name);
    }
    return values->len * sizeof(VALUE);
}

static uint64_t describe_string(struct reading *reading, const struct ruby18_slot *slot,
                                struct heap_object *object)
{
    object->length = (uint32_t)MIN(slot->sequence.length, UINT32_MAX);
    object->shared = has_flag(reading, slot, ELTS_SHARED_BIT);
    bool has_associate = has_flag(reading, slot, STR_ASSOC_BIT);
    if (object->shared || has_associate)
        refer(reading, slot->sequence.capacity);
    if (object->shared || !slot->sequence.elements)
        return 0;
    return (has_associate ? slot->sequence.length : slot->sequence.capacity) + 1;
}

static uint64_t describe_array(struct reading *reading, const struct ruby18_slot *slot,
                               struct heap_object *object)
{
    object->length = (uint32_t)MIN(slot->array.length, UINT32_MAX);
    object->shared = has_flag(reading, slot, ELTS_SHARED_BIT);
    if (object->shared) {
        refer(reading, slot->array.capacity);
        return 0;
    }
    refer_to_words(reading, slot->array.elements, slot->array.length);
    return slot->array.capacity * sizeof(VALUE);
}

static uint32_t descriptor_plus_one(const struct reading *reading, const struct ruby18_slot *file)
{
    uint64_t stream = process_word(reading->process, file->words[0]);
    bool is_glibc = (uint32_t)process_word(reading->process, stream) >> 16 == 0xfbad;
    return is_glibc ? (uint32_t)process_word(reading->process, stream + GLIBC_FILE_DESCRIPTOR) + 1
                    : 0;
}

/* Gives the bytes that the object has outside its slot. */
static uint64_t describe(struct reading *reading, const struct ruby18_slot *slot,
                         struct heap_object *object, struct heap_detail *detail)
{
    uint64_t size = 0;
    switch (ruby18_type(slot)) {
    case T18_OBJECT:
        add_variables(reading, slot->words[0], &size);
        return size;
    case T18_CLASS:
    case T18_ICLASS:
    case T18_MODULE:
        return describe_module(reading, object->address, slot, detail);
    case T18_STRING:
        return describe_string(reading, slot, object);
    case T18_ARRAY:
        return describe_array(reading, slot, object);
    case T18_HASH:
        return describe_hash(reading, slot, &object->length);
    case T18_STRUCT:
        return describe_struct(reading, slot);
    case T18_DATA:
        return describe_data(reading, slot, detail);
    case T18_FILE:
        detail->open_fd = descriptor_plus_one(reading, slot);
        return 0;
    case T18_BIGNUM:
        return slot->words[1] * sizeof(uint32_t);
    case T18_SCOPE:
        name_locals(reading, object->address);
        size = locals_on_heap(reading, slot);
        /* The word before them is the method's tree. */
        refer_to_words(reading, slot->words[1] - sizeof(VALUE), size ? size + 1 : 0);
        return size * sizeof(VALUE);
    case T18_VARMAP:
        name_local(reading, slot->words[0], slot->words[1]);
        break;
    default:
        break;
    }
    /* The rest keep all their references in the slot, where no other word can pass for one. */
    for (size_t i = 0; ruby18_type(slot) != T18_FLOAT && i < G_N_ELEMENTS(slot->words); i++)
        refer(reading, slot->words[i]);
    return 0;
}

void add_object(struct reading *reading, VALUE address)
{
    const struct ruby18_slot *slot = find_slot(reading, address);
    enum heap_type type = heap_types[ruby18_type(slot)];
    if (!type || address > HEAP_MAX_ADDRESS)
        return;
    struct heap_object blank = {
        .address = address & HEAP_MAX_ADDRESS, .type = type, .frozen = !!(slot->flags & FL_FREEZE)};
    bool has_class = ruby18_has_class(slot) || type == HEAP_ICLASS;
    has_class = has_class && reach(reading, slot->klass);
    uint32_t index = builder_add_object(reading->builder, &blank, has_class ? slot->klass : 0);

    struct heap_object *object = heap_at(reading->heap, index);
    struct heap_detail detail = {0};
    uint64_t size = describe(reading, slot, object, &detail);
    add_variables(reading, (uint64_t)g_hash_table_lookup(reading->outside_ivars, (void *)address),
                  &size);
    object->bytes = MIN(sizeof(*slot) + size, HEAP_MAX_BYTES) & HEAP_MAX_BYTES;

    bool has_superclass = type == HEAP_CLASS || type == HEAP_ICLASS || type == HEAP_MODULE;
    if (has_superclass || detail.inner || detail.open_fd)
        object->detail = heap_add_detail(reading->heap, &detail);
    if (has_superclass)
        builder_set_superclass(reading->builder, slot->module.superclass);
    g_autoptr(GBytes) contents = type == HEAP_STRING && reading->request->strings
                                     ? read_string(reading, slot, UINT32_MAX)
                                     : NULL;
    uint32_t length = contents ? (uint32_t)g_bytes_get_size(contents) : 0;
    char *place = contents ? heap_add_contents(reading->heap, index, length) : NULL;
    if (length)
        memcpy(place, g_bytes_get_data(contents, NULL), length);
}
