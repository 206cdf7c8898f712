#include "debuginfo/layout_scan.h"

#include <dwarf.h>
#include <string.h>

/* Damaged DWARF can make a type contain itself. */
#define MAX_NESTING 8

struct scan {
    struct layout_query *queries;
    size_t count;
    GHashTable *wanted_tags;  /* those whose definition has not been met */
    GHashTable *seen_imports; /* by die_identity() */
    GQueue pending_units;
};

static void answer(struct scan *scan, const char *tag, const char *member, uint64_t value)
{
    for (size_t i = 0; i < scan->count; i++) {
        struct layout_query *query = &scan->queries[i];
        if (strcmp(query->structure, tag) == 0 && g_strcmp0(query->member, member) == 0) {
            query->found = true;
            query->value = value;
        }
    }
}

static bool member_offset(const struct die *member, uint64_t *offset)
{
    if (die_tag(member) != DW_TAG_member || die_has(member, DW_AT_bit_size))
        return false;
    /* A union's members need not say that they are at its start. */
    *offset = 0;
    return !die_has(member, DW_AT_data_member_location) ||
           die_number(member, DW_AT_data_member_location, offset);
}

/* As in C, the members of an anonymous struct or union count as the outer struct's own. */
static void read_members(struct scan *scan, const char *tag, const struct die *type, uint64_t base,
                         int depth)
{
    if (depth > MAX_NESTING)
        return;
    if (die_tag(type) == DW_TAG_const_type || die_tag(type) == DW_TAG_volatile_type) {
        SCOPED(die) unqualified = die_follow(type, DW_AT_type);
        if (unqualified)
            read_members(scan, tag, unqualified, base, depth + 1);
        return;
    }
    for (struct die *member = die_first_child(type); member; member = die_advance(member)) {
        uint64_t offset;
        if (!member_offset(member, &offset))
            continue;
        const char *name = die_name(member);
        SCOPED(die) anonymous = name ? NULL : die_follow(member, DW_AT_type);
        if (name)
            answer(scan, tag, name, base + offset);
        else if (anonymous)
            read_members(scan, tag, anonymous, base + offset, depth + 1);
    }
}

static void read_structure(struct scan *scan, const struct die *structure)
{
    const char *tag = die_name(structure);
    uint64_t size;
    if (!tag || !g_hash_table_contains(scan->wanted_tags, tag) ||
        die_has(structure, DW_AT_declaration) || !die_number(structure, DW_AT_byte_size, &size))
        return;
    /* Another unit may use the tag for something else, and answers must not mix the two. */
    g_hash_table_remove(scan->wanted_tags, tag);
    answer(scan, tag, NULL, size);
    read_members(scan, tag, structure, 0, 0);
}

static void queue_import(struct scan *scan, const struct die *import)
{
    SCOPED(die) unit = die_follow(import, DW_AT_import);
    if (unit && g_hash_table_add(scan->seen_imports, GSIZE_TO_POINTER(die_identity(unit))))
        g_queue_push_tail(&scan->pending_units, g_steal_pointer(&unit));
}

/* A C struct that more than one function can see is a direct child of its unit. */
static void read_unit(struct scan *scan, const struct die *unit)
{
    for (struct die *entry = die_first_child(unit); entry; entry = die_advance(entry)) {
        unsigned tag = die_tag(entry);
        if (tag == DW_TAG_structure_type)
            read_structure(scan, entry);
        else if (tag == DW_TAG_imported_unit)
            queue_import(scan, entry);
    }
}

static void read_unit_and_imports(struct scan *scan, const struct die *unit)
{
    read_unit(scan, unit);
    while (!g_queue_is_empty(&scan->pending_units)) {
        SCOPED(die) imported = g_queue_pop_head(&scan->pending_units);
        read_unit(scan, imported);
    }
}

/*
 * dwz's partial units are read where they are imported, since a companion file also holds other
 * modules' types. YJIT's Rust units are large, and have only opaque stand-ins for C's structs.
 */
static bool is_worth_reading(const struct die *unit)
{
    uint64_t language;
    return die_tag(unit) != DW_TAG_partial_unit &&
           !(die_number(unit, DW_AT_language, &language) && language == DW_LANG_Rust);
}

static bool is_finished(const struct scan *scan, size_t required)
{
    size_t answered = 0;
    while (answered < scan->count && scan->queries[answered].found)
        answered++;
    return (required > 0 && answered >= required) || g_hash_table_size(scan->wanted_tags) == 0;
}

void layout_scan(struct die_reader *reader, struct layout_query *queries, size_t count,
                 size_t required)
{
    g_autoptr(GHashTable) wanted_tags = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen_imports = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(wanted_tags, (void *)queries[i].structure);

    struct scan scan = {queries, count, wanted_tags, seen_imports, G_QUEUE_INIT};
    while (!is_finished(&scan, required)) {
        SCOPED(die) unit = die_reader_next_unit(reader);
        if (!unit)
            break;
        if (is_worth_reading(unit))
            read_unit_and_imports(&scan, unit);
    }
}
