set(agent ${PROJECT_SOURCE_DIR}/lib/agent)
set(seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds)
memprof_library(agent_parsers
  ${agent}/tables.c ${agent}/tracers/conversations.c ${agent}/tracers/http.c
  ${agent}/tracers/memcache_binary.c ${agent}/tracers/memcache_text.c ${agent}/tracers/redis.c
  ${agent}/tracers/requests.c ${agent}/tracers/sql_text.c ${agent}/tracers/tallies.c
  ${agent}/tracers/path_text.c ${agent}/tracers/text.c)
target_include_directories(agent_parsers PUBLIC ${PROJECT_SOURCE_DIR}/arch/x86_64)
target_compile_options(agent_parsers PRIVATE -fno-strict-aliasing)

memprof_fuzz_target(linking RUNS 30000 USES fuzz_support inject)
memprof_fuzz_target(sql RUNS 30000 SEEDS ${seeds} USES fuzz_support agent_parsers)
memprof_fuzz_target(tallies RUNS 4000 USES fuzz_support recording report)
memprof_fuzz_target(wire RUNS 30000 SEEDS ${seeds} USES fuzz_support agent_parsers)
