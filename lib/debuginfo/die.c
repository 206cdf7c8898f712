#include "debuginfo/die.h"

#include <dwarf.h>
#include <libdwarf.h>

/* The versions numbered 0.x and up dropped an argument from each of these. */
#ifdef DW_LIBDWARF_VERSION_MAJOR
#define OPEN_DWARF(fd, file, error) dwarf_init_b(fd, DW_GROUPNUMBER_ANY, NULL, NULL, file, error)
#define CLOSE_DWARF(file) dwarf_finish(file)
#else
#define OPEN_DWARF(fd, file, error)                                                                \
    dwarf_init_b(fd, DW_DLC_READ, DW_GROUPNUMBER_ANY, NULL, NULL, file, error)
#define CLOSE_DWARF(file) dwarf_finish(file, &(Dwarf_Error){NULL})
#endif

#define IN_DEBUG_INFO true /* as opposed to .debug_types */

struct die_reader {
    Dwarf_Debug main;
    Dwarf_Debug companion;
    Dwarf_Error cause; /* where libdwarf puts an error */
    char *error;
};

struct die {
    struct die_reader *reader;
    Dwarf_Debug file;
    Dwarf_Die entry;
};

static void fail(struct die_reader *reader, const char *message)
{
    if (!reader->error)
        reader->error = g_strdup(message);
}

static bool check(struct die_reader *reader, int status)
{
    if (status == DW_DLV_ERROR)
        fail(reader, reader->cause ? dwarf_errmsg(reader->cause) : "libdwarf gives no reason");
    return status == DW_DLV_OK;
}

/* Calls a libdwarf function, unless one has failed. True if it gave a result. */
#define CALL(reader, function, ...)                                                                \
    (!(reader)->error && check(reader, function(__VA_ARGS__, &(reader)->cause)))

struct die_reader *die_reader_create(int fd, int companion_fd)
{
    /* Tracking every allocation is slow, and serves only callers that do not free their own. */
    dwarf_set_de_alloc_flag(false);
    struct die_reader *reader = g_new0(struct die_reader, 1);
    if (!CALL(reader, OPEN_DWARF, fd, &reader->main))
        fail(reader, "its sections are incomplete");
    /* Without the tie, names that are in the companion come back as placeholders. */
    if (companion_fd >= 0 && !(CALL(reader, OPEN_DWARF, companion_fd, &reader->companion) &&
                               CALL(reader, dwarf_set_tied_dbg, reader->main, reader->companion)))
        fail(reader, "the sections of its dwz file are incomplete");
    return reader;
}

void die_reader_destroy(struct die_reader *reader)
{
    if (reader->main)
        CLOSE_DWARF(reader->main);
    if (reader->companion)
        CLOSE_DWARF(reader->companion);
    g_free(reader->error);
    g_free(reader);
}

const char *die_reader_error(const struct die_reader *reader)
{
    return reader->error;
}

static struct die *die_create(struct die_reader *reader, Dwarf_Debug file, Dwarf_Die entry)
{
    struct die *die = g_new(struct die, 1);
    *die = (struct die){reader, file, entry};
    return die;
}

void die_destroy(struct die *die)
{
    dwarf_dealloc_die(die->entry);
    g_free(die);
}

struct die *die_reader_next_unit(struct die_reader *reader)
{
    Dwarf_Unsigned length, type_offset, next_unit;
    Dwarf_Half version, address_size, offset_size, extension_size, unit_type;
    Dwarf_Off abbreviations;
    Dwarf_Sig8 signature;
    while (CALL(reader, dwarf_next_cu_header_d, reader->main, IN_DEBUG_INFO, &length, &version,
                &abbreviations, &address_size, &offset_size, &extension_size, &signature,
                &type_offset, &next_unit, &unit_type)) {
        Dwarf_Die root;
        if (CALL(reader, dwarf_siblingof_b, reader->main, NULL, IN_DEBUG_INFO, &root))
            return die_create(reader, reader->main, root);
    }
    return NULL;
}

struct die *die_first_child(const struct die *die)
{
    Dwarf_Die child;
    if (!CALL(die->reader, dwarf_child, die->entry, &child))
        return NULL;
    return die_create(die->reader, die->file, child);
}

struct die *die_advance(struct die *die)
{
    Dwarf_Die next;
    if (!CALL(die->reader, dwarf_siblingof_b, die->file, die->entry, IN_DEBUG_INFO, &next)) {
        die_destroy(die);
        return NULL;
    }
    dwarf_dealloc_die(die->entry);
    die->entry = next;
    return die;
}

/* The caller frees the attribute. NULL if the entry does not have it. */
static Dwarf_Attribute find_attribute(const struct die *die, unsigned name, Dwarf_Half *form)
{
    Dwarf_Attribute attribute;
    if (!CALL(die->reader, dwarf_attr, die->entry, (Dwarf_Half)name, &attribute))
        return NULL;
    if (CALL(die->reader, dwarf_whatform, attribute, form))
        return attribute;
    dwarf_dealloc_attribute(attribute);
    return NULL;
}

struct die *die_follow(const struct die *die, unsigned attribute)
{
    struct die_reader *reader = die->reader;
    Dwarf_Half form;
    Dwarf_Attribute reference = find_attribute(die, attribute, &form);
    if (!reference)
        return NULL;
    Dwarf_Off offset;
    bool has_offset =
        form != DW_FORM_ref_sig8 && CALL(reader, dwarf_global_formref, reference, &offset);
    dwarf_dealloc_attribute(reference);
    if (!has_offset)
        return NULL;

    /* libdwarf gives the offset of such a reference, but not that it is in the other file. */
    Dwarf_Debug file = form == DW_FORM_GNU_ref_alt ? reader->companion : die->file;
    Dwarf_Die target;
    if (file && CALL(reader, dwarf_offdie_b, file, offset, IN_DEBUG_INFO, &target))
        return die_create(reader, file, target);
    fail(reader, "a reference leads nowhere");
    return NULL;
}

unsigned die_tag(const struct die *die)
{
    Dwarf_Half tag;
    return CALL(die->reader, dwarf_tag, die->entry, &tag) ? tag : 0;
}

const char *die_name(const struct die *die)
{
    char *name;
    return CALL(die->reader, dwarf_diename, die->entry, &name) ? name : NULL;
}

uint64_t die_identity(const struct die *die)
{
    Dwarf_Off offset;
    if (!CALL(die->reader, dwarf_dieoffset, die->entry, &offset))
        return 0;
    return offset << 1 | (die->file == die->reader->companion);
}

bool die_has(const struct die *die, unsigned attribute)
{
    Dwarf_Bool present;
    return CALL(die->reader, dwarf_hasattr, die->entry, (Dwarf_Half)attribute, &present) && present;
}

static bool read_constant(struct die_reader *reader, Dwarf_Attribute attribute, Dwarf_Half form,
                          Dwarf_Unsigned *value)
{
    Dwarf_Signed signed_value;
    switch (form) {
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata:
        return CALL(reader, dwarf_formudata, attribute, value);
    case DW_FORM_implicit_const: /* which libdwarf 20210528 refuses to read as unsigned */
    case DW_FORM_sdata:
        if (!CALL(reader, dwarf_formsdata, attribute, &signed_value) || signed_value < 0)
            return false;
        *value = (Dwarf_Unsigned)signed_value;
        return true;
    default:
        return false;
    }
}

bool die_number(const struct die *die, unsigned attribute, uint64_t *value)
{
    Dwarf_Half form;
    Dwarf_Attribute constant = find_attribute(die, attribute, &form);
    if (!constant)
        return false;
    Dwarf_Unsigned number;
    bool found = read_constant(die->reader, constant, form, &number);
    dwarf_dealloc_attribute(constant);
    if (found)
        *value = number;
    return found;
}
