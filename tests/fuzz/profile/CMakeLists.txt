set(seed_folder ${CMAKE_CURRENT_BINARY_DIR}/seeds)
file(COPY ${PROJECT_SOURCE_DIR}/tests/samples/ DESTINATION ${seed_folder})
memprof_fuzz_target(profile RUNS 4000 SEEDS ${seed_folder} USES views)

add_executable(profile_seed seed.c)
target_link_libraries(profile_seed PRIVATE profile_fixtures)
add_custom_command(TARGET profile_seed POST_BUILD COMMAND profile_seed ${seed_folder}/varied.memprof)
add_dependencies(profile_fuzz profile_seed)
