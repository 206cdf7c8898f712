memprof_unit_test(sql_text base)
target_sources(sql_text_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/agent/tracers/sql_text.c)
target_include_directories(sql_text_test PRIVATE ${PROJECT_SOURCE_DIR}/arch/x86_64)

memprof_unit_test(path_text base)
target_sources(path_text_test PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/agent/tracers/path_text.c)
target_include_directories(path_text_test PRIVATE ${PROJECT_SOURCE_DIR}/arch/x86_64)
