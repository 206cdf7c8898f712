#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "process/mappings.h"
#include "snapshot/sandbox.h"
#include "unit.h"

#define SHARED 0x20000

static const struct {
    struct remote_call call;
    enum sandbox_ruling ruling;
} cases[] = {
    {REMOTE_CALL(write, 1), SANDBOX_STOP},
    {REMOTE_CALL(close, 3), SANDBOX_STOP},
    {REMOTE_CALL(kill, 1), SANDBOX_STOP},
    {REMOTE_CALL(clone, 0), SANDBOX_STOP},
    {REMOTE_CALL(mmap, 0, 4096, PROT_WRITE, MAP_SHARED, 3), SANDBOX_STOP},
    {REMOTE_CALL(mmap, 0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS), SANDBOX_MAKE},
    {REMOTE_CALL(mprotect, SHARED - 4096, 4096, PROT_WRITE), SANDBOX_MAKE},
    {REMOTE_CALL(mprotect, SHARED - 4096, 8192, PROT_WRITE), SANDBOX_STOP},
    {REMOTE_CALL(mprotect, SHARED, 4096, PROT_WRITE), SANDBOX_STOP},
    {REMOTE_CALL(mremap, SHARED, 0, 4096), SANDBOX_STOP},
    {REMOTE_CALL(madvise, SHARED, 4096, MADV_REMOVE), SANDBOX_FAKE},
    {REMOTE_CALL(futex, SHARED, FUTEX_WAKE), SANDBOX_FAKE},
    {REMOTE_CALL(futex, 4096, FUTEX_WAIT_PRIVATE), SANDBOX_STOP},
};

START_TEST(nothing_reaches_beyond_the_copy)
{
    g_autoptr(GArray) shared = maps_parse("20000-21000 rw-s 00000000 00:01 7 /dev/zero\n");
    ck_assert(g_array_index(shared, struct mapping, 0).shared);
    ck_assert_msg(sandbox_rule(&cases[_i].call, shared) == cases[_i].ruling, "%s",
                  cases[_i].call.name);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("calls");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, nothing_reaches_beyond_the_copy, 0, G_N_ELEMENTS(cases));
    Suite *suite = suite_create("sandbox");
    suite_add_tcase(suite, tests);
    return suite;
}
