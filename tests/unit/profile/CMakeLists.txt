memprof_library(profile_fixtures fixtures.c USES profile)
target_include_directories(profile_fixtures PUBLIC .)
target_compile_definitions(profile_fixtures
  PUBLIC SAMPLE_V1="${PROJECT_SOURCE_DIR}/tests/samples/v1.memprof")

memprof_unit_test(profile_file profile_fixtures)
memprof_unit_test(profile_decode profile_fixtures)
memprof_unit_test(traces profile_fixtures)
memprof_unit_test(combine profile_fixtures)
