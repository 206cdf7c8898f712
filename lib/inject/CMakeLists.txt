memprof_library(inject
  area.c calls.c geometry.c hooks.c install.c placement.c plan.c shared_memory.c slack.c uninstall.c
  import_hooks.c remote_linker.c tracer_setup.c
  ../agent/tracers/imports.c ../agent/tracers/linking.c
  native_setup.c ../agent/native/module_headers.c
  budget.c wipe.c ${CMAKE_CURRENT_BINARY_DIR}/layout_hash.h
  USES agent_blob arch base process ruby)

set(layout_sources ../agent/abi.h ../agent/vm_abi.h ../agent/ruby18_abi.h ../agent/native/abi.h
  ../agent/tracers/abi.h ../agent/tracers/imports.h ../agent/tracers/linking.h geometry.h geometry.c)
add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/layout_hash.h
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${layout_sources}"
    -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/layout_hash.h -P ${PROJECT_SOURCE_DIR}/cmake/LayoutHash.cmake
  DEPENDS ${layout_sources} ${PROJECT_SOURCE_DIR}/cmake/LayoutHash.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
target_include_directories(inject PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
