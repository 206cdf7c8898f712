#include <math.h>

#include "readback.h"
#include "render/emitter.h"
#include "unit.h"

static char *emitted(enum report_format format, void (*emit)(struct emitter *))
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct emitter *emitter = emitter_create(format, out);
    emit(emitter);
    ASSERT_OK(emitter_finish(emitter));
    ck_assert_int_eq(fclose(out), 0);
    return text;
}

static void assert_reads_back(enum report_format format, void (*emit)(struct emitter *),
                              const char *expected)
{
    g_autofree char *document = emitted(format, emit);
    g_autofree char *read = read_back(format, document, NULL);
    ck_assert_str_eq(read, expected);
}

static void emit_awkward_strings(struct emitter *emitter)
{
    static const char *const strings[] = {
        "yes",
        "1.5",
        "",
        "~",
        ":a",
        "null",
        " a: #b ",
        "\"\\",
        "\n\t\x1b\x7f",
        "\u2028\U0001F600",
        "a\xff\xc3",
        "\xed\xa0\x80",
        NULL,
    };
    emit_list_begin(emitter, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        emit_string(emitter, NULL, strings[i]);
    emit_list_end(emitter);
}

START_TEST(any_bytes_read_back_as_a_string)
{
    assert_reads_back(_i, emit_awkward_strings,
                      "['yes','1.5','','~',':a','null',' a: #b ','\"\\','\n\t\x1b\x7f',"
                      "'\u2028\U0001F600','a\\xFF\\xC3','\\xED\\xA0\\x80',null]");
}

static void emit_other_values(struct emitter *emitter)
{
    emit_map_begin(emitter, NULL);
    emit_int(emitter, "int", INT64_MIN);
    emit_uint(emitter, "uint", UINT64_MAX);
    emit_row_begin(emitter, "row");
    emit_list_begin(emitter, "decimals");
    emit_decimal(emitter, NULL, 61.2, 3);
    emit_decimal(emitter, NULL, 100, 2);
    emit_decimal(emitter, NULL, 100, 0);
    emit_decimal(emitter, NULL, 0.126, 2);
    emit_decimal(emitter, NULL, NAN, 1);
    emit_list_end(emitter);
    emit_row_begin(emitter, "inner");
    emit_bool(emitter, "a", false);
    emit_map_end(emitter);
    emit_map_end(emitter);
    emit_list_begin(emitter, "list");
    emit_list_end(emitter);
    emit_map_begin(emitter, "map");
    emit_map_end(emitter);
    emit_map_end(emitter);
}

START_TEST(other_values_keep_their_types)
{
    assert_reads_back(_i, emit_other_values,
                      "{int:-9223372036854775808,uint:18446744073709551615,"
                      "row:{decimals:[61.2,100.0,100,0.13,null],inner:{a:false}},list:[],map:{}}");
}

static void emit_word(struct emitter *emitter, const void *word)
{
    emit_row_begin(emitter, NULL);
    emit_string(emitter, "word", word);
    emit_map_end(emitter);
}

static void (*emit_item)(struct emitter *, void (*)(struct emitter *, const void *), const void *);

static void emit_afresh(struct emitter *emitter, void (*emit)(struct emitter *, const void *),
                        const void *item)
{
    emit(emitter, item);
}

static void emit_words(struct emitter *emitter, const char *key)
{
    static const char *const words[] = {"a", "b\n"};
    emit_list_begin(emitter, key);
    for (size_t i = 0; i < 5; i++) {
        emit_item(emitter, emit_word, words[i % 2]);
        if (i == 2)
            emit_null(emitter, NULL);
    }
    emit_list_end(emitter);
}

static void emit_words_everywhere(struct emitter *emitter)
{
    emit_map_begin(emitter, NULL);
    emit_words(emitter, "top");
    emit_list_begin(emitter, "list");
    emit_words(emitter, NULL);
    emit_map_begin(emitter, NULL);
    emit_map_begin(emitter, "map");
    emit_words(emitter, "deep");
    emit_map_end(emitter);
    emit_map_end(emitter);
    emit_list_end(emitter);
    emit_row_begin(emitter, "row");
    emit_words(emitter, "inline");
    emit_map_end(emitter);
    emit_map_end(emitter);
}

START_TEST(copied_rows_are_the_same_as_fresh_ones)
{
    emit_item = emit_afresh;
    g_autofree char *fresh = emitted(_i, emit_words_everywhere);
    emit_item = emit_recurring_row;
    g_autofree char *copied = emitted(_i, emit_words_everywhere);
    ck_assert_str_eq(copied, fresh);
}

START_TEST(unclosed_document_is_an_error)
{
    FILE *out = fopen("/dev/null", "w");
    struct emitter *emitter = emitter_create(_i, out);
    emit_map_begin(emitter, NULL);
    ASSERT_FAILS(emitter_finish(emitter), "cannot write the data as");
    fclose(out);
}

#define TEN_WORDS "word word word word word word word word word word "

static void emit_awkward_keys(struct emitter *emitter)
{
    emit_row_begin(emitter, NULL);
    emit_string(emitter, "no", TEN_WORDS TEN_WORDS TEN_WORDS);
    emit_null(emitter, "12");
    emit_null(emitter, "time_ms");
    emit_map_end(emitter);
}

START_TEST(yaml_quotes_doubtful_keys_and_never_folds)
{
    g_autofree char *document = emitted(FORMAT_YAML, emit_awkward_keys);
    ck_assert_str_eq(document, "{\"no\": \"" TEN_WORDS TEN_WORDS TEN_WORDS
                               "\", \"12\": null, time_ms: null}\n");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("emitter");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, any_bytes_read_back_as_a_string, FORMAT_YAML, FORMAT_JSON + 1);
    tcase_add_loop_test(tests, other_values_keep_their_types, FORMAT_YAML, FORMAT_JSON + 1);
    tcase_add_loop_test(tests, copied_rows_are_the_same_as_fresh_ones, FORMAT_YAML,
                        FORMAT_JSON + 1);
    tcase_add_loop_test(tests, unclosed_document_is_an_error, FORMAT_YAML, FORMAT_JSON + 1);
    tcase_add_test(tests, yaml_quotes_doubtful_keys_and_never_folds);
    Suite *suite = suite_create("emitter");
    suite_add_tcase(suite, tests);
    return suite;
}
