#include "debuginfo/die.h"

#include <dwarf.h>
#include <libdwarf.h>
#include <string.h>

/* libdwarf 0.1, which followed the dated releases, dropped an argument from each of these. */
#ifdef DW_LIBDWARF_VERSION_MAJOR
#define OPEN_DWARF(fd, file, error) dwarf_init_b(fd, DW_GROUPNUMBER_ANY, NULL, NULL, file, error)
#define CLOSE_DWARF(file) dwarf_finish(file)
#define FREE_RANGES dwarf_dealloc_ranges
#else
#define OPEN_DWARF(fd, file, error)                                                                \
    dwarf_init_b(fd, DW_DLC_READ, DW_GROUPNUMBER_ANY, NULL, NULL, file, error)
#define CLOSE_DWARF(file) dwarf_finish(file, &(Dwarf_Error){NULL})
#define FREE_RANGES dwarf_ranges_dealloc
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
    /* Without dwarf_set_tied_dbg(), names that are in the companion come back as placeholders. */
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

const char *die_text(const struct die *die, unsigned attribute)
{
    char *text;
    return CALL(die->reader, dwarf_die_text, die->entry, (Dwarf_Half)attribute, &text) ? text
                                                                                       : NULL;
}

static bool has_version_5(const struct die *die)
{
    Dwarf_Half version = 0, offset_size;
    dwarf_get_version_of_die(die->entry, &version, &offset_size);
    return version >= 5;
}

uint64_t die_base_address(const struct die *unit)
{
    Dwarf_Addr address;
    return CALL(unit->reader, dwarf_lowpc, unit->entry, &address) ? address : 0;
}

/* The linker moves the code that it discards to address 0 or 1. */
static bool is_discarded(uint64_t start)
{
    return start <= 1;
}

static void add_range(GArray *ranges, uint64_t start, uint64_t end)
{
    struct code_range range = {start, end};
    if (!is_discarded(start) && start < end)
        g_array_append_val(ranges, range);
}

static void read_ranges_4(const struct die *die, uint64_t offset, uint64_t base, GArray *ranges)
{
    Dwarf_Ranges *list;
    Dwarf_Signed count;
    Dwarf_Unsigned size;
    Dwarf_Off real_offset;
    if (!CALL(die->reader, dwarf_get_ranges_b, die->file, offset, die->entry, &real_offset, &list,
              &count, &size))
        return;
    for (Dwarf_Signed i = 0; i < count; i++) {
        if (list[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = list[i].dwr_addr2;
        else if (list[i].dwr_type == DW_RANGES_ENTRY)
            add_range(ranges, base + list[i].dwr_addr1, base + list[i].dwr_addr2);
    }
    FREE_RANGES(die->file, list, count);
}

static void read_ranges_5(struct die_reader *reader, Dwarf_Rnglists_Head list, uint64_t count,
                          uint64_t base, GArray *ranges)
{
    unsigned size, kind;
    Dwarf_Unsigned raw_start, raw_end, start, end;
    Dwarf_Bool unavailable;
    for (uint64_t i = 0;
         i < count && CALL(reader, dwarf_get_rnglists_entry_fields_a, list, i, &size, &kind,
                           &raw_start, &raw_end, &unavailable, &start, &end);
         i++) {
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            base = start;
        else if (kind == DW_RLE_offset_pair)
            add_range(ranges, base + raw_start, base + raw_end);
        else if (kind != DW_RLE_end_of_list)
            add_range(ranges, start, end);
    }
    dwarf_dealloc_rnglists_head(list);
}

void die_ranges(const struct die *die, uint64_t base, GArray *ranges)
{
    struct die_reader *reader = die->reader;
    g_array_set_size(ranges, 0);
    Dwarf_Half form;
    Dwarf_Attribute attribute = find_attribute(die, DW_AT_ranges, &form);
    if (!attribute) {
        Dwarf_Addr low, high;
        enum Dwarf_Form_Class class;
        if (CALL(reader, dwarf_lowpc, die->entry, &low) &&
            CALL(reader, dwarf_highpc_b, die->entry, &high, &form, &class))
            add_range(ranges, low, class == DW_FORM_CLASS_CONSTANT ? low + high : high);
        return;
    }

    Dwarf_Unsigned place, count, list_offset;
    Dwarf_Rnglists_Head list;
    bool placed = form == DW_FORM_sec_offset ? CALL(reader, dwarf_global_formref, attribute, &place)
                                             : CALL(reader, dwarf_formudata, attribute, &place);
    if (placed && !has_version_5(die))
        read_ranges_4(die, place, base, ranges);
    else if (placed && CALL(reader, dwarf_rnglists_get_rle_head, attribute, form, place, &list,
                            &count, &list_offset))
        read_ranges_5(reader, list, count, base, ranges);
    dwarf_dealloc_attribute(attribute);
}

/* A row of the line table covers the code up to the next row, unless it ends a sequence. */
static void add_line_rows(struct die_reader *reader, Dwarf_Line *rows, Dwarf_Signed count,
                          GArray *lines)
{
    struct line_range open = {0};
    bool in_sequence = false, discarded = false;
    for (Dwarf_Signed i = 0; i < count; i++) {
        Dwarf_Addr address;
        Dwarf_Unsigned file, line;
        Dwarf_Bool ends;
        if (!CALL(reader, dwarf_lineaddr, rows[i], &address) ||
            !CALL(reader, dwarf_line_srcfileno, rows[i], &file) ||
            !CALL(reader, dwarf_lineno, rows[i], &line) ||
            !CALL(reader, dwarf_lineendsequence, rows[i], &ends))
            return;
        open.code.end = address;
        if (!in_sequence)
            discarded = is_discarded(address);
        else if (!discarded && open.code.start < address)
            g_array_append_val(lines, open);
        open = (struct line_range){{address, address}, file, line};
        in_sequence = !ends;
    }
}

GArray *die_lines(const struct die *unit)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_range));
    Dwarf_Unsigned version;
    Dwarf_Small tables;
    Dwarf_Line_Context context;
    if (!CALL(unit->reader, dwarf_srclines_b, unit->entry, &version, &tables, &context))
        return lines;
    Dwarf_Line *rows;
    Dwarf_Signed count;
    if (CALL(unit->reader, dwarf_srclines_from_linecontext, context, &rows, &count))
        add_line_rows(unit->reader, rows, count, lines);
    dwarf_srclines_dealloc_b(context);
    return lines;
}

/* The table's own version counts: an assembler can be older than its compiler. */
static bool numbers_files_from_zero(const struct die *unit)
{
    Dwarf_Unsigned version;
    Dwarf_Small tables;
    Dwarf_Line_Context context;
    if (!CALL(unit->reader, dwarf_srclines_b, unit->entry, &version, &tables, &context))
        return false;
    dwarf_srclines_dealloc_b(context);
    return version >= 5;
}

/* libdwarf puts the compilation's folder before every relative one, even before itself. */
static char *tidy_path(const char *path, const char *folder)
{
    g_autofree char *twice = folder ? g_strdup_printf("%s/%s/", folder, folder) : NULL;
    if (twice && g_str_has_prefix(path, twice))
        path += strlen(folder) + 1;
    if (g_str_has_prefix(path, "../"))
        return g_strdup(path);
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    return g_strdup(absolute + !g_path_is_absolute(path));
}

GPtrArray *die_files(const struct die *unit)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    if (!numbers_files_from_zero(unit))
        g_ptr_array_add(files, NULL);
    char **names;
    Dwarf_Signed count;
    if (!CALL(unit->reader, dwarf_srcfiles, unit->entry, &names, &count))
        return files;
    for (Dwarf_Signed i = 0; i < count; i++) {
        g_ptr_array_add(files, tidy_path(names[i], die_text(unit, DW_AT_comp_dir)));
        dwarf_dealloc(unit->file, names[i], DW_DLA_STRING);
    }
    dwarf_dealloc(unit->file, names, DW_DLA_LIST);
    return files;
}
