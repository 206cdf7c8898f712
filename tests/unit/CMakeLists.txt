pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
  message(STATUS "Check is missing, so the unit tests are not built")
  return()
endif()

# Builds NAME_test.c, which defines test_suite(), against the given libraries.
function(memprof_unit_test name)
  add_executable(${name}_test ${name}_test.c ${PROJECT_SOURCE_DIR}/tests/unit/main.c)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(${name}_test PRIVATE host_flags PkgConfig::CHECK ${ARGN})
  add_test(NAME unit.${name} COMMAND ${name}_test)
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 120 LABELS unit)
endfunction()

add_subdirectory(debuginfo)
add_subdirectory(profile)
add_subdirectory(report)
