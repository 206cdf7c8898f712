#include "analysis/gem.h"
#include "unit.h"

static const struct {
    const char *gem;
    const char *path;
} cases[] = {
    {"rack", "/var/lib/gems/3.1.0/gems/rack-2.2.6.4/lib/rack.rb"},
    {"rails", "/opt/lib/ruby/gems/4.0.0/gems/rails-8.1.0.rc1/lib/rails.rb"},
    {"nokogiri", "/app/vendor/bundle/ruby/3.4.0/gems/nokogiri-1.18.1-x86_64-linux-gnu/lib/a.rb"},
    {"http-2", "/usr/local/bundle/gems/http-2-1.0.2/lib/http/2.rb"},
    {"aws-sdk-s3", "/home/u/.rvm/gems/ruby-3.1.0/gems/aws-sdk-s3-1.1.0/lib/a.rb"},
    {"one", "/usr/local/bundle/gems/one-1/lib/one.rb"},
    {"rails", "/usr/local/bundle/bundler/gems/rails-0a1b2c3d4e5f/activerecord/lib/a.rb"},
    {"rack", "(eval at /usr/local/bundle/gems/rack-3.0.0/lib/rack.rb:12)"},
    {"actionpack", "/usr/share/rubygems-integration/all/gems/actionpack-6.1.7.10/lib/a.rb"},
    {"puma", "/usr/lib/x86_64-linux-gnu/rubygems-integration/3.1.0/gems/puma-5.6.5/lib/puma.rb"},
    {"puma", "/usr/lib/x86_64-linux-gnu/rubygems-integration/3.1.0/extensions/x86_64-linux/3.1.0/"
             "puma-5.6.5/puma/puma_http11.so"},
    {"json", "/usr/lib/ruby/gems/3.1.0/specifications/default/json-2.6.1.gemspec"},
    {"mail", "/usr/lib/ruby/vendor_ruby/mail/message.rb"},
    {"mail", "/usr/lib/ruby/vendor_ruby/mail.rb"},
    {"sqlite3", "/usr/lib/x86_64-linux-gnu/ruby/vendor_ruby/3.1.0/sqlite3/sqlite3_native.so"},
    {"fast", "/opt/lib/ruby/site_ruby/4.0.0/x86_64-linux/fast.so"},
    {"mine", "/usr/local/lib/site_ruby/mine/a.rb"},
    {GEM_STDLIB, "/usr/lib/ruby/3.1.0/set.rb"},
    {GEM_STDLIB, "/usr/lib/x86_64-linux-gnu/ruby/3.1.0/rbconfig.rb"},
    {GEM_STDLIB, "/home/u/.asdf/installs/ruby/3.4.1/lib/ruby/3.4.0/json/common.rb"},
    {GEM_STDLIB, "<internal:kernel>"},
    {GEM_STDLIB, "<internal:/usr/lib/ruby/vendor_ruby/rubygems/core_ext/kernel_require.rb>"},
    {GEM_APP, "/usr/share/redmine/app/models/issue.rb"},
    {GEM_APP, "/app/gems/billing-engine/lib/a.rb"},
    {GEM_APP, "/app/gems/notes-1.0.rb"},
    {GEM_APP, "/srv/shop-1.2.0/lib/ruby/parser.rb"},
    {GEM_APP, "-e"},
    {GEM_APP, "(eval)"},
    {GEM_APP, "/gems/-1.0/vendor_ruby/"},
    {GEM_APP, ""},
};

START_TEST(path_gives_gem)
{
    g_autofree char *gem = gem_of_path(cases[_i].path);
    ck_assert_msg(strcmp(gem, cases[_i].gem) == 0, "%s gave %s", cases[_i].path, gem);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("paths");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, path_gives_gem, 0, G_N_ELEMENTS(cases));
    Suite *suite = suite_create("gem");
    suite_add_tcase(suite, tests);
    return suite;
}
