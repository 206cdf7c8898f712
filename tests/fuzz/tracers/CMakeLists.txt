set(seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds)

memprof_fuzz_target(embedded RUNS 10000 USES fuzz_support inject)
memprof_fuzz_target(linking RUNS 30000 USES fuzz_support inject)
memprof_fuzz_target(sql RUNS 30000 SEEDS ${seeds} USES fuzz_support agent_on_host)
memprof_fuzz_target(tallies RUNS 4000 USES fuzz_support recording views)
memprof_fuzz_target(wire RUNS 30000 SEEDS ${seeds} USES fuzz_support agent_on_host)
