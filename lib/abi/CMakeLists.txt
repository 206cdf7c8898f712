file(GLOB layout_sources CONFIGURE_DEPENDS *.h geometry.c ../freestanding/elf/*.h)
list(FILTER layout_sources EXCLUDE REGEX /walker.h$)
set(script ${PROJECT_SOURCE_DIR}/cmake/LayoutHash.cmake)
set(header ${CMAKE_CURRENT_BINARY_DIR}/layout_hash.h)
add_custom_command(OUTPUT ${header}
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${layout_sources}" -DOUTPUT=${header} -P ${script}
  DEPENDS ${layout_sources} ${script} VERBATIM)

memprof_folder(abi ${header} USES base)
target_include_directories(abi PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
