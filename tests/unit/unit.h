#pragma once

#include <check.h>
#include <string.h>

#include "base/scope.h"

Suite *test_suite(void);

#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        SCOPED(error) asserted_ = (call);                                                          \
        ck_assert_msg(!asserted_, "%s", asserted_ ? asserted_->message : "");                      \
    } while (0)

#define ASSERT_FAILS(call, words)                                                                  \
    do {                                                                                           \
        SCOPED(error) asserted_ = (call);                                                          \
        ck_assert_msg(asserted_ &&strstr(asserted_->message, words), "wanted \"%s\", got: %s",     \
                      words, asserted_ ? asserted_->message : "success");                          \
    } while (0)
