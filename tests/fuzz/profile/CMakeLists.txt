memprof_fuzz_target(profile RUNS 10000 SEEDS ${PROJECT_SOURCE_DIR}/tests/samples USES report)
