memprof_fuzz_target(census RUNS 500 USES fuzz_support recording)
memprof_fuzz_target(undo_log RUNS 15000 USES fuzz_support recording)
memprof_fuzz_target(store RUNS 10000 SEEDS ${CMAKE_CURRENT_SOURCE_DIR}/seeds
  USES fuzz_support recording)
memprof_fuzz_target(tables RUNS 8000 USES fuzz_support recording)
