# Each *_test.rb is a minitest program that drives the built memprof against real Rubies.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.rb)
# The sanitizers cannot be linked statically, and such a build is not one to package.
if(MEMPROF_SANITIZE)
  list(FILTER tests EXCLUDE REGEX ^packaging/)
endif()
foreach(test ${tests})
  string(REGEX REPLACE "_test\\.rb$" "" name ${test})
  string(REPLACE "/" "." name ${name})
  add_test(NAME integration.${name} COMMAND /usr/bin/ruby ${CMAKE_CURRENT_SOURCE_DIR}/${test})
  set_tests_properties(integration.${name} PROPERTIES
    TIMEOUT 600 LABELS integration ENVIRONMENT MEMPROF=$<TARGET_FILE:memprof>)
  # The longest start first, so that none runs alone at the end.
  if(name MATCHES "^faults\\.(memprof_killed|unusual_vm)$")
    set_tests_properties(integration.${name} PROPERTIES COST 100)
  elseif(name MATCHES "^(counting|faults|heap|reports|retention)\\.")
    set_tests_properties(integration.${name} PROPERTIES COST 30)
  endif()
endforeach()
