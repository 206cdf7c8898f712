#include <stdio.h>

#include "unit.h"

/* Last, since the agent's headers hide every symbol that is declared after them. */
#include "agent/tracers/wire/path_text.h"

#define DIGITS "0123456789"
#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE58 "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
#define BASE64URL CAPITALS SMALL DIGITS "-_"
#define HEX DIGITS "abcdef"

static const char *normalised(const char *path, bool is_cut)
{
    static char out[512];
    out[path_normalise((struct slice){path, (uint32_t)strlen(path)}, is_cut, out, 511)] = 0;
    return out;
}

static const char *const readable[] = {
    "/",
    "*",
    "/api/v1/users/sign_in",
    "/oauth2/authorize",
    "/2fa",
    "/password-resets/new",
    "/.well-known/openid-configuration",
    "/.well-known/jwks.json",
    "/graphql",
    "/healthz",
    "/rails/active_storage/blobs/redirect",
    "/api/v1beta1/namespaces",
    "/i18n/en-US.json",
    "/userProfiles/getUserById",
    "/getHTMLPage",
    "/Account/ChangePassword",
    "/api/listAPIKeys",
    "/favicon.ico",
    "/robots.txt",
    "/sitemap.xml.gz",
    "/assets/jquery-ui.min.js",
    "/README.md",
    "/apple-touch-icon-precomposed.png",
    "/fonts/icons.woff2",
    "/wp-login.php",
    "/xmlrpc.php",
    "/webhooks/github",
    "/sidekiq/queues",
    "/s3/sha256/base64",
    "/reports/summary-2024.csv",
    "/wiki/Getting%20Started",
    "/@alice/feed",
    "/logo@2x.png",
    "/_next/static",
    "/healthcheck",
    "/issues/bulk_update",
    "/projects/redmine/time_entries",
    "/subscriptions/unsubscribe",
};

START_TEST(route_words_stay)
{
    ck_assert_str_eq(normalised(readable[_i], false), readable[_i]);
}

static const char *const hidden[][2] = {
    {"/users/12/posts/7-hello.json", "/users/:id/posts/:id.json"},
    {"/r/xKqPzRtw/edit", "/r/:id/edit"},
    {"/r/deadbeef.tar.gz", "/r/:id.tar.gz"},
    {"/r/3fa9", "/r/:id"},
    {"/r/abcdefab-cdef-abcd-efab-cdefabcdefab", "/r/:id"},
    {"/r/reset-password-QzXwKpLm", "/r/:id"},
    {"/r/code_482913", "/r/:id"},
    {"/r/%78%4b%71%50%7A%52", "/r/:id"},
    {"/r/%2578%254b", "/r/:id"},
    {"/r/%ff%fe%80%81%", "/r/:id"},
};

START_TEST(ids_go)
{
    ck_assert_str_eq(normalised(hidden[_i][0], false), hidden[_i][1]);
}

START_TEST(the_last_part_of_a_cut_path_goes)
{
    ck_assert_str_eq(normalised("/reset/car", true), "/reset/:id");
}

START_TEST(it_writes_no_more_than_there_is_room_for)
{
    char out[] = "#######";
    ck_assert_uint_eq(path_normalise(SLICE("/ab/12/cd"), false, out, 6), 6);
    ck_assert_str_eq(out, "/ab/:i#");
}

/* `misses` is how many of a million may stay readable. docs/tracers.md has the measured rates. */
static const struct {
    const char *name;
    const char *alphabet;
    int length;
    double misses;
} kinds[] = {
    {"base58", BASE58, 6, 6000},
    {"base58", BASE58, 8, 700},
    {"base58", BASE58, 12, 50},
    {"base58", BASE58, 16, 5},
    {"base58", BASE58, 22, 0},
    {"base58", BASE58, 24, 0},
    {"base58", BASE58, 44, 0},
    {"base64url", BASE64URL, 6, 8000},
    {"base64url", BASE64URL, 8, 900},
    {"base64url", BASE64URL, 12, 100},
    {"base64url", BASE64URL, 16, 5},
    {"base64url", BASE64URL, 22, 0},
    {"base64url", BASE64URL, 43, 0},
    {"base64url", BASE64URL, 86, 0},
    {"letters", CAPITALS SMALL, 8, 900},
    {"letters", CAPITALS SMALL, 12, 150},
    {"letters", CAPITALS SMALL, 16, 10},
    {"letters", CAPITALS SMALL, 24, 0},
    {"base36", DIGITS SMALL, 16, 200},
    {"base36", DIGITS SMALL, 25, 10},
    {"hex", HEX, 6, 0},
    {"hex", HEX, 8, 0},
    {"hex", HEX, 32, 0},
    {"hex", DIGITS "ABCDEF", 12, 0},
    {"hex", "abcdef", 6, 0},
    {"hex", "abcdef", 40, 0},
};

/* MEMPROF_TOKENS raises it, to measure the rates. */
static int tokens_to_try(void)
{
    const char *setting = g_getenv("MEMPROF_TOKENS");
    return setting ? (int)g_ascii_strtoll(setting, NULL, 10) : 20000;
}

static void append_random(GString *path, GRand *random, const char *alphabet, int length,
                          bool encoded)
{
    for (int size = (int)strlen(alphabet); length > 0; length--) {
        char c = alphabet[g_rand_int_range(random, 0, size)];
        if (encoded && g_rand_boolean(random))
            g_string_append_printf(path, "%%%c%c", HEX[c >> 4], HEX[c & 15]);
        else
            g_string_append_c(path, c);
    }
}

START_TEST(random_tokens_go)
{
    static const char *const endings[][2] = {
        {"", "/t/:id"}, {".json", "/t/:id.json"}, {"/edit", "/t/:id/edit"}};
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    g_autoptr(GString) path = g_string_new(NULL);
    int tries = tokens_to_try(), misses = 0;
    for (int i = 0; i < tries; i++) {
        g_string_assign(path, "/t/");
        append_random(path, random, kinds[_i].alphabet, kinds[_i].length, i % 4 == 0);
        g_string_append(path, endings[i % 3][0]);
        misses += !g_str_equal(normalised(path->str, false), endings[i % 3][1]);
    }
    printf("%s of %d: %d of %d kept\n", kinds[_i].name, kinds[_i].length, misses, tries);
    fflush(stdout);
    /* Where any are allowed, a small sample may have one more by chance. */
    ck_assert_double_le(misses, kinds[_i].misses * tries / 1e6 + (kinds[_i].misses > 0));
}

START_TEST(uuids_and_jwts_go)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) path = g_string_new(NULL);
    int misses = 0;
    for (int i = 0; i < tokens_to_try(); i++) {
        g_string_assign(path, "");
        for (int group = 0; group < 5; group++) {
            g_string_append_c(path, group ? '-' : '/');
            append_random(path, random, i % 2 ? HEX : "abcdef", (int[]){8, 4, 4, 4, 12}[group],
                          i % 3 == 0);
        }
        g_string_append(path, "/eyJhbGciOiJIUzI1NiJ9.eyJ");
        append_random(path, random, BASE64URL, 16 + i % 100, false);
        g_string_append_c(path, '.');
        append_random(path, random, BASE64URL, 43, i % 3 == 0);
        misses += !g_str_equal(normalised(path->str, false), "/:id/:id.:id.:id");
    }
    ck_assert_int_eq(misses, 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("path_text");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 100);
    tcase_add_loop_test(tests, route_words_stay, 0, G_N_ELEMENTS(readable));
    tcase_add_loop_test(tests, ids_go, 0, G_N_ELEMENTS(hidden));
    tcase_add_test(tests, the_last_part_of_a_cut_path_goes);
    tcase_add_test(tests, it_writes_no_more_than_there_is_room_for);
    tcase_add_loop_test(tests, random_tokens_go, 0, G_N_ELEMENTS(kinds));
    tcase_add_test(tests, uuids_and_jwts_go);
    suite_add_tcase(suite, tests);
    return suite;
}
