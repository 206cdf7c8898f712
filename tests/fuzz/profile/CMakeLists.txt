set(seed_folder ${CMAKE_CURRENT_BINARY_DIR}/seeds)
file(COPY ${PROJECT_SOURCE_DIR}/tests/samples/ DESTINATION ${seed_folder})
memprof_fuzz_target(profile RUNS 4000 SEEDS ${seed_folder} USES views)
