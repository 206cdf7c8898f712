/* Compares the CFI interpreter of lib/agent/unwind with `readelf -wF`, row by row. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "freestanding/unwind/rule.h"
#include "scratch.h"

#define MIN_ROWS 10000
#define MAX_TEXT 32

/* In readelf's notation: "rsp+8" for the CFA, and "c-16" for a register that is saved below it. */
struct row {
    uint64_t start;
    char cfa[MAX_TEXT], fp[MAX_TEXT], pc[MAX_TEXT];
};

struct comparison {
    const char *path;
    struct unwind_tables tables;
    GHashTable *initial_rows; /* struct row, by the offset of its CIE */
    uint64_t cie;
    uint64_t function, end; /* of the FDE; both 0 in a CIE */
    GStrv columns;
    struct row row;
    uint64_t rows;
};

static void describe(struct unwind_value value, char text[MAX_TEXT])
{
    if (value.base == BASE_UNCHANGED || value.base == BASE_UNDEFINED)
        g_strlcpy(text, "u", MAX_TEXT);
    else if (value.base == BASE_UNKNOWN)
        g_strlcpy(text, "unknown", MAX_TEXT);
    else if (value.base == BASE_CALLER_STACK)
        g_snprintf(text, MAX_TEXT, "%c%+d", value.loaded ? 'c' : 'v', value.offset);
    else if (value.loaded)
        g_strlcpy(text, "exp", MAX_TEXT);
    else
        g_snprintf(text, MAX_TEXT, "%s%+d", value.base == BASE_STACK_POINTER ? "rsp" : "rbp",
                   value.offset);
}

static bool agrees(struct unwind_value value, const char *expected)
{
    char text[MAX_TEXT];
    describe(value, text);
    /* readelf does not show what an expression computes, and the interpreter follows only some. */
    if (g_str_has_suffix(expected, "exp"))
        return value.base == BASE_UNKNOWN || value.base == BASE_STACK_POINTER ||
               value.base == BASE_FRAME_POINTER;
    /* It tracks no registers but these two, and must say so of a value that is in another. */
    if (expected[0] == 'r' && !g_str_has_prefix(expected, "rsp") &&
        !g_str_has_prefix(expected, "rbp"))
        return value.base == BASE_UNKNOWN;
    return g_str_equal(text, g_str_equal(expected, "s") ? "u" : expected);
}

static void compare_at(const struct comparison *with, uint64_t address)
{
    const struct row *row = &with->row;
    struct unwind_rule rule;
    if (!unwind_rule_find(&with->tables, address, &rule))
        ck_abort_msg("%s has no rule at %" PRIx64, with->path, address);
    if (rule.function == with->function && agrees(rule.sp, row->cfa) && agrees(rule.fp, row->fp) &&
        agrees(rule.pc, row->pc))
        return;
    struct row found;
    describe(rule.sp, found.cfa);
    describe(rule.fp, found.fp);
    describe(rule.pc, found.pc);
    ck_abort_msg("%s at %" PRIx64 ": readelf has %s %s %s, and memprof %s %s %s", with->path,
                 address, row->cfa, row->fp, row->pc, found.cfa, found.fp, found.pc);
}

/* Checks the current row at its first and its last byte. */
static void finish_row(struct comparison *with, uint64_t end)
{
    end = MIN(end, with->end);
    if (with->row.start >= end)
        return;
    compare_at(with, with->row.start);
    compare_at(with, end - 1);
    with->rows++;
}

/* A rule such as "r9 (r9)" is one column. */
static GStrv split_columns(const char *line)
{
    GPtrArray *columns = g_ptr_array_new();
    for (size_t length; *(line += strspn(line, " \n")); line += length) {
        length = strcspn(line, " \n");
        if (*line != '(')
            g_ptr_array_add(columns, g_strndup(line, length));
    }
    g_ptr_array_add(columns, NULL);
    return (GStrv)g_ptr_array_free(columns, FALSE);
}

static uint64_t hex_after(const char *line, const char *prefix)
{
    return g_ascii_strtoull(strstr(line, prefix) + strlen(prefix), NULL, 16);
}

static void read_row(struct comparison *with, const char *line)
{
    g_auto(GStrv) values = split_columns(line);
    struct row row = {.start = hex_after(line, ""), .fp = "u"};
    for (int i = 1; values[i] && with->columns[i]; i++) {
        if (g_str_equal(with->columns[i], "CFA"))
            g_strlcpy(row.cfa, values[i], MAX_TEXT);
        else if (g_str_equal(with->columns[i], "rbp"))
            g_strlcpy(row.fp, values[i], MAX_TEXT);
        else if (g_str_equal(with->columns[i], "ra"))
            g_strlcpy(row.pc, values[i], MAX_TEXT);
    }
    finish_row(with, row.start);
    with->row = row;
    if (!with->end)
        g_hash_table_insert(with->initial_rows, (void *)with->cie, g_memdup2(&row, sizeof(row)));
}

static void read_line(struct comparison *with, const char *line)
{
    if (strstr(line, " CIE ")) {
        finish_row(with, with->end);
        with->cie = hex_after(line, "");
        with->function = with->end = 0;
    } else if (strstr(line, " FDE ")) {
        finish_row(with, with->end);
        /* readelf prints no rows for a function that keeps its CIE's. */
        const struct row *initial =
            g_hash_table_lookup(with->initial_rows, (void *)hex_after(line, "cie="));
        with->row = initial ? *initial : (struct row){0};
        with->row.start = with->function = hex_after(line, "pc=");
        with->end = hex_after(line, "..");
    } else if (strstr(line, " LOC ")) {
        g_strfreev(with->columns);
        with->columns = split_columns(line);
    } else if (strspn(line, "0123456789abcdef") == 16) {
        read_row(with, line);
    }
}

static void compare_module(const char *path)
{
    SCOPED(elf_image) image = must_open(path);
    const struct unwind_tables *tables = elf_image_unwind_tables(image);
    ck_assert_ptr_nonnull(tables);
    g_autoptr(GHashTable) initial_rows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct comparison with = {.path = path, .tables = *tables, .initial_rows = initial_rows};

    /* memprof does not unwind by .debug_frame. */
    run("LC_ALL=C readelf -wN -wF '%s' | sed '/^Contents of the .debug_frame/,$d' > rows", path);
    FILE *rows = fopen("rows", "re");
    ck_assert_ptr_nonnull(rows);
    for (char line[1024]; fgets(line, sizeof(line), rows);)
        read_line(&with, line);
    finish_row(&with, with.end);
    fclose(rows);
    g_strfreev(with.columns);
    printf("%s: %" PRIu64 " rows\n", path, with.rows);
    fflush(stdout);
    ck_assert_uint_ge(with.rows, MIN_ROWS);
}

static void compare_library_of(const char *ruby, const char *name)
{
    run("ln -sf \"$(ldd '%s' | awk '$1 ~ /^%s/ { print $3 }')\" library", ruby, name);
    g_autofree char *path = g_file_read_link("library", NULL);
    compare_module(path);
}

START_TEST(libc_agrees)
{
    compare_library_of("/usr/bin/ruby", "libc[.]");
}

/* The matrix adds other compilers, and YJIT's Rust. */
START_TEST(libruby_agrees)
{
    compare_library_of("/usr/bin/ruby", "libruby");
    if (!g_getenv("MEMPROF_RUBIES"))
        return;
    g_autofree char *pattern = g_strconcat(g_getenv("MEMPROF_RUBIES"), "/conda-*/bin/ruby", NULL);
    glob_t rubies;
    ck_assert_int_eq(glob(pattern, 0, NULL, &rubies), 0);
    for (size_t i = 0; i < rubies.gl_pathc; i++)
        compare_library_of(rubies.gl_pathv[i], "libruby");
    globfree(&rubies);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("cfi");
    TCase *tests = scratch_case(suite);
    tcase_add_test(tests, libc_agrees);
    tcase_add_test(tests, libruby_agrees);
    return suite;
}
