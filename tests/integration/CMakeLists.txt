# Each *_test.rb is a minitest program that drives the built memprof against real Rubies.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.rb)
set(environment MEMPROF=$<TARGET_FILE:memprof>)
if(MEMPROF_SANITIZE)
  # The sanitizers cannot be linked statically, and such a build is not one to package.
  list(FILTER tests EXCLUDE REGEX ^packaging/)
  # These allow for memprof's real size and speed, which the sanitizers change several times over.
  list(FILTER tests EXCLUDE REGEX "^(faults/memory_limit_|heap/leak_cases_|heap/leaks_on_disk_)")
endif()
# scripts/test leaves these out when it has no arguments, to end within five minutes.
set(slow faults.hostile_input faults.memory_limit_snapshots faults.seccomp heap.leak_cases
  heap.leak_names heap.leaks_on_disk reports.memory)
foreach(test ${tests})
  string(REGEX REPLACE "_test\\.rb$" "" name ${test})
  string(REPLACE "/" "." name ${name})
  add_test(NAME integration.${name} COMMAND /usr/bin/ruby ${CMAKE_CURRENT_SOURCE_DIR}/${test})
  set_tests_properties(integration.${name} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 LABELS integration ENVIRONMENT "${environment}")
  if(name IN_LIST slow)
    set_property(TEST integration.${name} APPEND PROPERTY LABELS slow)
  endif()
  # The longest start first, so that none runs alone at the end.
  if(name MATCHES "^faults\\.(memprof_killed|snapshot|unusual_vm)$")
    set_tests_properties(integration.${name} PROPERTIES COST 100)
  elseif(name MATCHES "^(counting|faults|heap|reports|retention|watch)\\.")
    set_tests_properties(integration.${name} PROPERTIES COST 30)
  endif()
endforeach()
