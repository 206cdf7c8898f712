#include "ruby/class_names.h"

#include "process/memory.h"
#include "ruby/ruby18/description.h"
#include "ruby/ruby18/reader.h"
#include "ruby/versions.h"

#define WORD sizeof(uint64_t)
#define KNOWN_CLASS "rb_cStat"
#define KNOWN_NAME "File::Stat"
#define CLASS_WORDS 24
#define MAX_NAME_LENGTH 1024
#define MAX_VARIABLES 4096
#define MAX_ANCESTORS 1024
#define VM_WORDS 128
#define SHAPE_VARIABLE 1
#define STRING_ELSEWHERE (1U << 13)

struct variable {
    uint64_t key;
    uint64_t value;
};

/* The member of the class to start from, how many loads follow, and the key in the table there. */
struct route {
    uint64_t member;
    uint64_t inner_member;
    int loads;
    uint64_t key; /* 0 if the loads end at the name itself */
};

static uint64_t word_at(const struct ruby_vm *vm, uint64_t address)
{
    return process_word(vm->process, address);
}

static char *string_at(const struct ruby_vm *vm, VALUE string)
{
    uint64_t slot[4];
    if (string % WORD || !process_peek(vm->process, string, slot, sizeof(slot)) ||
        (slot[0] & T_MASK) != T_STRING)
        return NULL;
    bool is_inside = !(slot[0] & STRING_ELSEWHERE);
    char text[MAX_NAME_LENGTH + 1] = "";
    bool found;
    if (is_inside && !version_traits(vm->series).strings_have_length)
        found = process_peek(vm->process, string + 2 * WORD, text, 3 * WORD);
    else
        found = process_peek(vm->process, is_inside ? string + 3 * WORD : slot[3], text,
                             MIN(slot[2], MAX_NAME_LENGTH));
    return found ? g_strdup(text) : NULL;
}

static void add_chained_variables(const struct ruby_vm *vm, uint64_t bins, uint64_t bin_count,
                                  GArray *variables)
{
    for (uint64_t bin = 0; bin < MIN(bin_count, MAX_VARIABLES); bin++) {
        uint64_t entry[4]; /* hash, key, value, next */
        for (uint64_t at = word_at(vm, bins + bin * WORD);
             variables->len < MAX_VARIABLES && process_peek(vm->process, at, entry, sizeof(entry));
             at = entry[3])
            g_array_append_vals(variables, &entry[1], 1);
    }
}

/* Each entry has three words, of which `first` is the first entry's key. */
static void add_packed_variables(const struct ruby_vm *vm, uint64_t first, uint64_t count,
                                 GArray *variables)
{
    struct variable variable;
    for (uint64_t i = 0;
         i < MIN(count, MAX_VARIABLES) &&
         process_peek(vm->process, first + i * 3 * WORD, &variable, sizeof(variable));
         i++)
        g_array_append_val(variables, variable);
}

/* Gives the struct variable of an st_table. */
static GArray *read_table(const struct ruby_vm *vm, uint64_t address)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct variable));
    uint64_t table[7];
    if (!process_peek(vm->process, address, table, sizeof(table)))
        return variables;
    if (version_traits(vm->series).has_open_tables)
        add_packed_variables(vm, table[6] + WORD, table[5], variables);
    else if (table[2] & 1)
        add_packed_variables(vm, table[3] + WORD, table[4], variables);
    else
        add_chained_variables(vm, table[3], table[1], variables);
    return variables;
}

static uint64_t follow(const struct ruby_vm *vm, VALUE klass, const struct route *route)
{
    uint64_t value = word_at(vm, klass + route->member);
    return route->loads ? word_at(vm, value + route->inner_member) : value;
}

static bool is_known_name(const struct ruby_vm *vm, VALUE string)
{
    g_autofree char *text = string_at(vm, string);
    return g_strcmp0(text, KNOWN_NAME) == 0;
}

static bool leads_to_name(const struct ruby_vm *vm, VALUE known, struct route *route, bool in_table)
{
    uint64_t end = follow(vm, known, route);
    if (!in_table)
        return is_known_name(vm, end);
    g_autoptr(GArray) variables = read_table(vm, end);
    for (guint i = 0; i < variables->len && variables->len <= CLASS_WORDS; i++) {
        const struct variable *variable = &g_array_index(variables, struct variable, i);
        if (is_known_name(vm, variable->value)) {
            route->key = variable->key;
            return true;
        }
    }
    return false;
}

static bool learn_route(const struct ruby_vm *vm, struct route *route)
{
    VALUE known = word_at(vm, ruby_vm_variable(vm, KNOWN_CLASS));
    bool in_table = version_traits(vm->series).names_classes_in_table;
    /* Beyond its slot lies another object. */
    uint64_t words = in_table ? 5 : CLASS_WORDS;
    for (uint64_t step = 0; known && step < 3; step++) {
        for (uint64_t member = 2; member < words; member++) {
            *route = (struct route){member * WORD, step ? (step - 1) * WORD : 0, step > 0, 0};
            if (leads_to_name(vm, known, route, in_table))
                return true;
        }
    }
    return false;
}

struct shape {
    uint64_t edges;
    uint64_t key;
    uint32_t variables;
    uint32_t capacity;
    uint32_t type;
    uint32_t parent;
};

static uint64_t find_shapes(const struct ruby_vm *vm)
{
    uint64_t state = word_at(vm, ruby_vm_variable(vm, "ruby_current_vm_ptr"));
    for (uint64_t member = 0; member < VM_WORDS; member++) {
        /* The VM has the list, and then the same address as that of the root. */
        uint64_t list = word_at(vm, state + member * WORD);
        struct shape root;
        if (list == word_at(vm, state + (member + 1) * WORD) &&
            process_peek(vm->process, list, &root, sizeof(root)) && root.parent == UINT32_MAX)
            return list;
    }
    return 0;
}

/* With `*key` 0, finds the key of the first variable instead. Gives the index, or -1. */
static int64_t index_by_shape(const struct ruby_vm *vm, uint64_t shapes, VALUE klass, uint64_t *key)
{
    struct shape shape = {.parent = (uint32_t)(word_at(vm, klass) >> 32)};
    for (int depth = 0;
         depth < MAX_VARIABLES && shape.parent != UINT32_MAX &&
         process_peek(vm->process, shapes + shape.parent * sizeof(shape), &shape, sizeof(shape));
         depth++) {
        if ((uint8_t)shape.type == SHAPE_VARIABLE &&
            (*key ? shape.key == *key : shape.variables == 1)) {
            *key = shape.key;
            return shape.variables - 1;
        }
    }
    return -1;
}

/* In Ruby 3.2 the name is one of an array of variables, and the class's shape says which. */
static char *name_by_shape(const struct ruby_vm *vm, VALUE klass, const struct route *route)
{
    uint64_t shapes = find_shapes(vm), key = 0;
    VALUE known = word_at(vm, ruby_vm_variable(vm, KNOWN_CLASS));
    if (!shapes || index_by_shape(vm, shapes, known, &key) < 0)
        return NULL;
    int64_t index = index_by_shape(vm, shapes, klass, &key);
    uint64_t variables = word_at(vm, klass + route->member);
    return index < 0 ? NULL : string_at(vm, word_at(vm, variables + (uint64_t)index * WORD));
}

static char *name_by_route(const struct ruby_vm *vm, VALUE klass, const struct route *route)
{
    if (route->loads && !route->key)
        return name_by_shape(vm, klass, route);
    uint64_t end = follow(vm, klass, route);
    if (!route->key)
        return string_at(vm, end);
    g_autoptr(GArray) variables = read_table(vm, end);
    for (guint i = 0; i < variables->len; i++) {
        if (g_array_index(variables, struct variable, i).key == route->key)
            return string_at(vm, g_array_index(variables, struct variable, i).value);
    }
    return NULL;
}

/* Before 2.7 these get their name as a string only once it is asked for. */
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
    /* Modules can be included in Float, but seldom in the class of a class. */
    VALUE metaclass = word_at(vm, float_class + WORD);
    for (uint64_t member = 2; member < CLASS_WORDS; member++) {
        if (word_at(vm, metaclass + member * WORD) == word_at(vm, numeric + WORD)) {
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

char *ruby_class_name_of(const struct ruby_vm *vm, uint64_t object)
{
    if (vm->series == SERIES_1_8) {
        struct ruby18_description variables = ruby18_variables(vm);
        SCOPED(ruby18_reader) reader = ruby18_reader_create(vm->process, &variables);
        return ruby18_class_label(reader, object);
    }
    uint64_t flags = word_at(vm, object);
    VALUE own_class = word_at(vm, object + WORD);
    uint32_t type = flags & T_MASK;
    if (type >= T_IMEMO || !own_class)
        return version_kind_name(
            vm->series, type == T_IMEMO ? flags & version_traits(vm->series).kind_mask : type);
    VALUE klass = real_class(vm, own_class);
    struct route route;
    g_autofree char *name =
        klass && learn_route(vm, &route) ? name_by_route(vm, klass, &route) : NULL;
    if (name && (g_ascii_isupper(name[0]) || name[0] & 0x80))
        return g_steal_pointer(&name);
    return klass ? name_of_core_class(vm, klass) : NULL;
}
