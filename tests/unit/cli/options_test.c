#include <getopt.h>

#include "cli/options.h"
#include "unit.h"

/* `why`, after it has gained options that begin like its old ones. */
static const struct command_option later_options[] = {
    {.name = "subclasses"}, {.name = "strings"}, {.name = "strict"}, {.name = "summary"}, {0}};
static const struct command later_why = {.name = "why", .options = later_options};

static struct error *parse(const char *word, const char *meant)
{
    char *arguments[] = {(char *)"why", (char *)word, NULL};
    struct invocation invocation;
    optind = 0;
    struct error *error = invocation_parse(&later_why, 2, arguments, &invocation);
    ck_assert(error || option_text(&invocation, meant));
    g_hash_table_unref(invocation.options);
    return error;
}

START_TEST(a_new_option_leaves_old_abbreviations_alone)
{
    ASSERT_OK(parse("--s", "strings"));
    ASSERT_OK(parse("--stri", "strings"));
    ASSERT_OK(parse("--stric", "strict"));
    ASSERT_OK(parse("--sub", "subclasses"));
    ASSERT_FAILS(parse("--su", ""), "--su could be --subclasses or --summary");
}

START_TEST(every_option_has_help_and_a_name_and_letter_of_its_own)
{
    for (size_t c = 0; commands[c]; c++) {
        g_autoptr(GPtrArray) options = command_options(commands[c]);
        for (guint i = 0; i < options->len; i++) {
            const struct command_option *option = options->pdata[i];
            ck_assert_msg(option->help && option->letter != 'h', "--%s", option->name);
            for (guint j = 0; j < i; j++) {
                const struct command_option *other = options->pdata[j];
                ck_assert_str_ne(option->name, other->name);
                ck_assert(!option->letter || option->letter != other->letter);
            }
        }
    }
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("tables");
    tcase_add_test(tests, a_new_option_leaves_old_abbreviations_alone);
    tcase_add_test(tests, every_option_has_help_and_a_name_and_letter_of_its_own);
    Suite *suite = suite_create("options");
    suite_add_tcase(suite, tests);
    return suite;
}
