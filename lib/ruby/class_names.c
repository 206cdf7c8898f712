#include "ruby/class_names.h"

#include "base/log.h"
#include "freestanding/ruby/internals.h"
#include "freestanding/ruby/objects.h"
#include "freestanding/ruby/sizes.h"
#include "process/memory.h"
#include "ruby/backend.h"
#include "ruby/versions.h"

#define WORD sizeof(uint64_t)
#define KNOWN_CLASS "rb_cStat"
#define KNOWN_NAME "File::Stat"
#define CLASS_WORDS 24
#define MAX_NAME_LENGTH 1024
#define MAX_VARIABLES 4096
#define MAX_ANCESTORS 1024

/* Where a class keeps its name: a member, perhaps one of that, and a key in the table there. */
struct name_path {
    uint64_t member;
    uint64_t inner_member;
    int loads;
    uint64_t key; /* 0 if the loads end at the name itself */
};

static uint64_t word_at(const struct ruby_vm *vm, uint64_t address)
{
    return process_word(vm->process, address);
}

static VALUE class_of(const struct ruby_vm *vm, VALUE object)
{
    return word_at(vm, object + offsetof(struct RBasic, klass));
}

static char *string_at(const struct ruby_vm *vm, VALUE string)
{
    struct RString slot;
    if (string % WORD || !process_peek(vm->process, string, &slot, sizeof(slot)) ||
        (slot.basic.flags & T_MASK) != T_STRING)
        return NULL;
    bool is_embedded = !(slot.basic.flags & RSTRING_NOEMBED);
    char text[MAX_NAME_LENGTH + 1] = "";
    bool found;
    if (is_embedded && !version_traits(vm->series).strings_have_length)
        found = process_peek(vm->process, string + sizeof(slot.basic), text,
                             sizeof(slot) - sizeof(slot.basic));
    else
        found = process_peek(vm->process,
                             is_embedded ? string + offsetof(struct RString, ptr) : slot.ptr, text,
                             MIN(slot.len, MAX_NAME_LENGTH));
    return found ? g_strdup(text) : NULL;
}

static void add_chained_variables(const struct ruby_vm *vm, uint64_t bins, uint64_t bin_count,
                                  GArray *variables)
{
    for (uint64_t bin = 0; bin < MIN(bin_count, MAX_VARIABLES); bin++) {
        struct st_table_entry_2_3 link;
        for (uint64_t at = word_at(vm, bins + bin * WORD);
             variables->len < MAX_VARIABLES && process_peek(vm->process, at, &link, sizeof(link));
             at = link.next)
            g_array_append_val(variables, link.entry);
    }
}

static void add_packed_variables(const struct ruby_vm *vm, uint64_t entries, uint64_t count,
                                 GArray *variables)
{
    struct st_table_entry entry;
    for (uint64_t i = 0;
         i < MIN(count, MAX_VARIABLES) &&
         process_peek(vm->process, entries + i * sizeof(entry), &entry, sizeof(entry));
         i++)
        g_array_append_val(variables, entry);
}

/* Gives the struct st_table_entry of an st_table. */
static GArray *read_table(const struct ruby_vm *vm, uint64_t address)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct st_table_entry));
    union {
        struct st_table open;
        struct st_table_2_3 old;
    } table;
    if (!process_peek(vm->process, address, &table, sizeof(table)))
        return variables;
    if (version_traits(vm->series).has_open_tables)
        add_packed_variables(vm, table.open.entries, table.open.entries_bound, variables);
    else if (table.old.entries_packed)
        add_packed_variables(vm, table.old.bins_or_entries, table.old.real_entries, variables);
    else
        add_chained_variables(vm, table.old.bins_or_entries, table.old.num_bins, variables);
    return variables;
}

static uint64_t follow(const struct ruby_vm *vm, VALUE klass, const struct name_path *path)
{
    uint64_t value = word_at(vm, klass + path->member);
    return path->loads ? word_at(vm, value + path->inner_member) : value;
}

static bool is_known_name(const struct ruby_vm *vm, VALUE string)
{
    g_autofree char *text = string_at(vm, string);
    return g_strcmp0(text, KNOWN_NAME) == 0;
}

static bool leads_to_name(const struct ruby_vm *vm, VALUE known, struct name_path *path,
                          bool in_table)
{
    uint64_t end = follow(vm, known, path);
    if (!in_table)
        return is_known_name(vm, end);
    g_autoptr(GArray) variables = read_table(vm, end);
    for (guint i = 0; i < variables->len && variables->len <= CLASS_WORDS; i++) {
        const struct st_table_entry *variable = &g_array_index(variables, struct st_table_entry, i);
        if (is_known_name(vm, variable->record)) {
            path->key = variable->key;
            return true;
        }
    }
    return false;
}

static bool learn_name_path(const struct ruby_vm *vm, struct name_path *path)
{
    VALUE known = word_at(vm, ruby_vm_variable(vm, KNOWN_CLASS));
    bool in_table = version_traits(vm->series).names_classes_in_table;
    /* In those versions a class has the smallest slot, and another object follows it. */
    uint64_t words =
        in_table ? version_object_traits(vm->series).slots.smallest / WORD : CLASS_WORDS;
    for (uint64_t step = 0; known && step < 3; step++) {
        for (uint64_t member = 2; member < words; member++) {
            *path = (struct name_path){member * WORD, step ? (step - 1) * WORD : 0, step > 0, 0};
            if (leads_to_name(vm, known, path, in_table))
                return true;
        }
    }
    log_debug("cannot name classes: no member of " KNOWN_NAME " leads to its name");
    return false;
}

/* With `*key` 0, finds the key of the first variable instead. Gives the index, or -1. */
static int64_t index_by_shape(const struct ruby_vm *vm, uint64_t shapes, VALUE klass, uint64_t *key)
{
    struct rb_shape shape = {.parent_id = (uint32_t)(word_at(vm, klass) >> SHAPE_FLAG_SHIFT)};
    for (int depth = 0;
         depth < MAX_VARIABLES && shape.parent_id != INVALID_SHAPE_ID &&
         process_peek(vm->process, shapes + shape.parent_id * sizeof(shape), &shape, sizeof(shape));
         depth++) {
        if (shape.type == SHAPE_IVAR &&
            (*key ? shape.edge_name == *key : shape.next_iv_index == 1)) {
            *key = shape.edge_name;
            return shape.next_iv_index - 1;
        }
    }
    return -1;
}

/* In Ruby 3.2 the name is one of an array of variables, and the class's shape says which. */
static char *name_by_shape(const struct ruby_vm *vm, VALUE klass, const struct name_path *path)
{
    struct memory_reader memory = process_reader(vm->process);
    uint64_t vm_struct = word_at(vm, ruby_vm_variable(vm, "ruby_current_vm_ptr"));
    uint64_t shapes = shapes_in_vm(&memory, vm_struct), key = 0;
    VALUE known = word_at(vm, ruby_vm_variable(vm, KNOWN_CLASS));
    if (!shapes || index_by_shape(vm, shapes, known, &key) < 0)
        return NULL;
    int64_t index = index_by_shape(vm, shapes, klass, &key);
    uint64_t variables = word_at(vm, klass + path->member);
    return index < 0 ? NULL : string_at(vm, word_at(vm, variables + (uint64_t)index * WORD));
}

static char *name_by_path(const struct ruby_vm *vm, VALUE klass, const struct name_path *path)
{
    if (path->loads && !path->key)
        return name_by_shape(vm, klass, path);
    uint64_t end = follow(vm, klass, path);
    if (!path->key)
        return string_at(vm, end);
    g_autoptr(GArray) variables = read_table(vm, end);
    for (guint i = 0; i < variables->len; i++) {
        if (g_array_index(variables, struct st_table_entry, i).key == path->key)
            return string_at(vm, g_array_index(variables, struct st_table_entry, i).record);
    }
    return NULL;
}

/* Before 2.7, a built-in class has no name as a String until something asks for it. */
static char *name_of_core_class(const struct ruby_vm *vm, VALUE klass)
{
    static const char *const names[] = {
        "Array",      "Bignum", "Binding", "Class",  "Complex",      "Dir",      "Encoding",
        "Enumerator", "File",   "Float",   "Hash",   "IO",           "Integer",  "Method",
        "Module",     "Object", "Proc",    "Random", "Range",        "Rational", "Regexp",
        "String",     "Symbol", "Thread",  "Time",   "UnboundMethod"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *variable = g_strconcat("rb_c", names[i], NULL);
        if (word_at(vm, ruby_vm_variable(vm, variable)) == klass)
            return g_strdup(names[i]);
    }
    return NULL;
}

/* Passes over singleton classes and included modules. */
static VALUE real_class(const struct ruby_vm *vm, VALUE klass)
{
    VALUE float_class = word_at(vm, ruby_vm_variable(vm, "rb_cFloat"));
    VALUE numeric = word_at(vm, ruby_vm_variable(vm, "rb_cNumeric"));
    uint64_t superclass = 2 * WORD;
    /* Finds `super` through Float's metaclass, since a module may be included in Float itself. */
    VALUE metaclass = class_of(vm, float_class);
    for (uint64_t member = 2; member < CLASS_WORDS; member++) {
        if (word_at(vm, metaclass + member * WORD) == class_of(vm, numeric)) {
            superclass = member * WORD;
            break;
        }
    }
    uint64_t singleton = version_traits(vm->series).singleton_flag;
    for (int depth = 0; klass && depth < MAX_ANCESTORS; depth++) {
        uint64_t flags = word_at(vm, klass);
        if ((flags & T_MASK) == T_CLASS && !(flags & singleton))
            return klass;
        klass = word_at(vm, klass + superclass);
    }
    return 0;
}

char *yarv_class_name_of(const struct ruby_vm *vm, VALUE object)
{
    uint64_t flags = word_at(vm, object);
    VALUE own_class = class_of(vm, object);
    if ((flags & T_MASK) >= T_IMEMO || !own_class)
        return version_kind_name(vm->series,
                                 kind_from_flags(flags, version_traits(vm->series).kind_mask));
    VALUE klass = real_class(vm, own_class);
    struct name_path path;
    g_autofree char *name =
        klass && learn_name_path(vm, &path) ? name_by_path(vm, klass, &path) : NULL;
    if (name && (g_ascii_isupper(name[0]) || name[0] & 0x80))
        return g_steal_pointer(&name);
    return klass ? name_of_core_class(vm, klass) : NULL;
}

char *ruby_class_name_of(const struct ruby_vm *vm, uint64_t object)
{
    return ruby_backend(vm->series)->class_name_of(vm, object);
}
