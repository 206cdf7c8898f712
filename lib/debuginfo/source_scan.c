#include "debuginfo/source_scan.h"

#include <dwarf.h>

#define MAX_NESTING_DEPTH 256
#define MAX_REFERENCE_CHAIN_LENGTH 8

struct scan {
    GArray *places;
    GArray *ranges;
    /* Of the current unit. */
    uint64_t base;
    GPtrArray *files;
    bool *in_unit; /* by place */
};

static struct source_place *place_at(const struct scan *scan, guint index)
{
    return &g_array_index(scan->places, struct source_place, index);
}

/* The indexes of the places in the entry's code. */
static GArray *places_within(struct scan *scan, const struct die *die)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(guint));
    die_ranges(die, scan->base, scan->ranges);
    for (guint i = 0; i < scan->ranges->len; i++) {
        struct code_range range = g_array_index(scan->ranges, struct code_range, i);
        for (guint at = source_places_search(scan->places, range.start);
             at < scan->places->len && place_at(scan, at)->address < range.end; at++)
            g_array_append_val(found, at);
    }
    return found;
}

/* A C function's linkage name is only an alias, but a mangled one has the scopes and types. */
static const char *function_name(const struct die *die, int references_left)
{
    const char *linkage = die_text(die, DW_AT_linkage_name);
    if (!linkage)
        linkage = die_text(die, DW_AT_MIPS_linkage_name);
    if (linkage && (g_str_has_prefix(linkage, "_Z") || g_str_has_prefix(linkage, "_R")))
        return linkage;
    if (die_name(die) || !references_left)
        return die_name(die);
    SCOPED(die) origin = die_follow(die, DW_AT_abstract_origin);
    if (!origin)
        origin = die_follow(die, DW_AT_specification);
    return origin ? function_name(origin, references_left - 1) : NULL;
}

static void set_position(const struct scan *scan, struct source_frame *frame, uint64_t file,
                         uint64_t line)
{
    g_free(frame->file);
    frame->file = file < scan->files->len ? g_strdup(scan->files->pdata[file]) : NULL;
    frame->line = (uint32_t)line;
}

/* An inlined call says where its caller was. The innermost position is the line table's. */
static void enter_function(const struct scan *scan, const struct die *die, GArray *frames)
{
    uint64_t file = UINT64_MAX, line = 0;
    if (die_tag(die) == DW_TAG_subprogram) {
        g_array_set_size(frames, 0);
    } else if (frames->len) {
        die_number(die, DW_AT_call_file, &file);
        die_number(die, DW_AT_call_line, &line);
        set_position(scan, &g_array_index(frames, struct source_frame, 0), file, line);
    }
    struct source_frame frame = {.function =
                                     g_strdup(function_name(die, MAX_REFERENCE_CHAIN_LENGTH))};
    g_array_prepend_val(frames, frame);
}

static bool may_hold_code(unsigned tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void scan_children(struct scan *scan, const struct die *parent, int depth)
{
    for (struct die *die = die_first_child(parent); die; die = die_advance(die)) {
        unsigned tag = die_tag(die);
        bool descend = may_hold_code(tag);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            g_autoptr(GArray) inside = places_within(scan, die);
            for (guint i = 0; i < inside->len; i++) {
                guint index = g_array_index(inside, guint, i);
                if (scan->in_unit[index])
                    enter_function(scan, die, place_at(scan, index)->frames);
            }
            /* A lambda or a nested function lies outside the code of the one that holds it. */
            descend = inside->len || tag == DW_TAG_subprogram;
        }
        if (descend && depth < MAX_NESTING_DEPTH)
            scan_children(scan, die, depth + 1);
    }
}

static void scan_lines(const struct scan *scan, const struct die *unit)
{
    g_autoptr(GArray) lines = die_lines(unit);
    for (guint i = 0; i < lines->len; i++) {
        const struct line_range *line = &g_array_index(lines, struct line_range, i);
        for (guint at = source_places_search(scan->places, line->code.start);
             at < scan->places->len && place_at(scan, at)->address < line->code.end; at++) {
            GArray *frames = place_at(scan, at)->frames;
            if (!scan->in_unit[at])
                continue;
            if (!frames->len)
                g_array_set_size(frames, 1);
            set_position(scan, &g_array_index(frames, struct source_frame, 0), line->file,
                         line->line);
        }
    }
}

/* Several units can describe one copy of an inline function. The first one is used. */
static guint scan_unit(struct scan *scan, const struct die *unit)
{
    scan->base = die_base_address(unit);
    g_autoptr(GArray) inside = places_within(scan, unit);
    g_autofree bool *in_unit = g_new0(bool, scan->places->len);
    guint claimed = 0;
    for (guint i = 0; i < inside->len; i++) {
        guint index = g_array_index(inside, guint, i);
        if (!in_unit[index] && !place_at(scan, index)->frames->len) {
            in_unit[index] = true;
            claimed++;
        }
    }
    if (!claimed)
        return 0;
    g_autoptr(GPtrArray) files = die_files(unit);
    scan->files = files;
    scan->in_unit = in_unit;
    scan_children(scan, unit, 0);
    scan_lines(scan, unit);
    return claimed;
}

void source_scan(struct die_reader *reader, GArray *places)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    struct scan scan = {.places = places, .ranges = ranges};
    for (guint claimed = 0; claimed < places->len;) {
        SCOPED(die) unit = die_reader_next_unit(reader);
        if (!unit)
            break;
        claimed += scan_unit(&scan, unit);
    }
}
