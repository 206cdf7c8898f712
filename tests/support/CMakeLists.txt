memprof_library(profile_fixtures profile_fixtures.c USES profile)
target_include_directories(profile_fixtures PUBLIC .)
target_compile_definitions(profile_fixtures
  PUBLIC SAMPLE_V1="${PROJECT_SOURCE_DIR}/tests/samples/v1.memprof"
         SAMPLE_V2="${PROJECT_SOURCE_DIR}/tests/samples/v2.memprof")
