memprof_fuzz_target(malloc RUNS 300 USES fuzz_support maps)
memprof_fuzz_target(smaps RUNS 20000 SEEDS ${CMAKE_CURRENT_SOURCE_DIR}/seeds USES fuzz_support)
