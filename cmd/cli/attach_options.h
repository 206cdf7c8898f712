/* The options that `attach` and `run` share. */
#pragma once

#include "cli/options.h"
#include "recording/attach.h"

#define DEFAULT_MAX_MEMORY (256ULL << 20)

#define ATTACH_OPTIONS_HELP                                                                        \
    "  --sample N          record one allocation in N, at random; counts become estimates\n"       \
    "  --stacks N|all|off  take the full stack of one allocation in N (default 256; with\n"        \
    "                      --sample, of every sample)\n"                                           \
    "  --trace LIST        all, none, or some of gc, resources, fd, malloc, mysql, postgres,\n"    \
    "                      sqlite, memcache, redis and requests (default gc,resources)\n"          \
    "  --native            sample malloc and mmap, with stacks of C and Ruby frames\n"             \
    "  --native-interval SIZE  with --native, one sample in this many bytes (default: 16K\n"       \
    "                      at first, growing to 512K in a busy process)\n"                         \
    "  --duration T        detach after T: 30s, 5m, 1h\n"                                          \
    "  --children          also record forked children, present and future\n"                      \
    "  --max-memory SIZE   the most that memprof adds to a process (default 256M)\n"               \
    "  -o, --output FILE   save the profile here, not in the state folder\n" IGNORE_SECCOMP_HELP

extern const struct option attach_options[];

MUST_CHECK struct error *attach_options_parse(const struct invocation *invocation,
                                              struct attach_request *request);
