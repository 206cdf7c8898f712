#include "render/table.h"

#include "readback.h"
#include "unit.h"

static const struct table_column columns[] = {{"bytes", "Growth", .unit = UNIT_BYTES},
                                              {"count", "Objects", .unit = UNIT_COUNT},
                                              {"_note", "Note", .fallback = "none"},
                                              {"name", "Name", .unit = UNIT_TEXT},
                                              {0}};
static struct table *table;
static char *output;
static size_t output_size;
static FILE *out;

static void set_up(void)
{
    const uint64_t count = 1200;
    out = open_memstream(&output, &output_size);
    table = table_create();
    table_add_row(table);
    table_put_text(table, "name", "<a\n");
    table_put_estimate(table, "count", &count, true);
    table_put_int(table, "bytes", -2048);
    table_put_text(table, "_note", "old");
    table_add_row(table);
    table_put_text(table, "name", "b");
    table_put_estimate(table, "count", NULL, false);
    table_put_time(table, "pause_ms", 1500000);
}

static void tear_down(void)
{
    table_destroy(table);
    ck_assert_int_eq(fclose(out), 0);
    free(output);
}

static const char *written(void)
{
    ck_assert_int_eq(fflush(out), 0);
    return output;
}

START_TEST(text_has_the_columns_in_their_order)
{
    table_write_text(table, columns, out);
    ck_assert_str_eq(written(), "  GROWTH  OBJECTS  NOTE  NAME\n"
                                "-2.0 KiB   ~1,200  old   <a\\x0A\n"
                                "       -        -  none  b\n");
}

START_TEST(data_has_the_public_cells_in_their_order)
{
    struct table *inner = table_create();
    table_add_row(inner);
    table_put_place(inner, NULL, 7);
    table_put_table(table, "sites", inner);
    struct emitter *emitter = emitter_create(_i, out);
    table_emit(table, NULL, emitter);
    ASSERT_OK(emitter_finish(emitter));
    g_autofree char *read = read_back(_i, written(), NULL);
    ck_assert_str_eq(read, "[{name:'<a\n',count:1200,bytes:-2048},"
                           "{name:'b',count:null,pause_ms:1.5,sites:[{file:null,line:null}]}]");
}

START_TEST(page_has_raw_figures_and_escaped_text)
{
    struct page page;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    table_put_text(table, TABLE_DETAILS, "1\n2");
    ASSERT_OK(page_begin(&page, "", warnings, out));
    page_end_facts(&page);
    emit_list_begin(page.data, "sections");
    table_write_html(table, columns, (struct page_table){.title = "Holders"}, &page);
    emit_list_end(page.data);
    ASSERT_OK(page_end(&page));
    ck_assert_ptr_nonnull(strstr(written(), "\"Objects\",\"unit\":\"count\",\"estimated\":true"));
    ck_assert_ptr_nonnull(strstr(written(), "[[-2048,1200,\"old\",\"\\u003ca\\\\x0A\"],"
                                            "[null,null,null,\"b\",\"1\\n2\"]]"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("table");
    TCase *tests = tcase_create("table");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, text_has_the_columns_in_their_order);
    tcase_add_loop_test(tests, data_has_the_public_cells_in_their_order, FORMAT_YAML,
                        FORMAT_JSON + 1);
    tcase_add_test(tests, page_has_raw_figures_and_escaped_text);
    suite_add_tcase(suite, tests);
    return suite;
}
