# Freestanding, and built as the agent is.
add_library(walker_objects OBJECT
  details.c indexes.c locals.c members.c name.c objects.c stream.c walk.c ../builtins.c)
foreach(property INCLUDE_DIRECTORIES COMPILE_OPTIONS)
  get_target_property(value agent_objects ${property})
  set_target_properties(walker_objects PROPERTIES ${property} "${value}")
endforeach()

set(elf ${CMAKE_CURRENT_BINARY_DIR}/walker.elf)
set(blob ${CMAKE_CURRENT_BINARY_DIR}/walker.bin)
add_custom_command(OUTPUT ${blob} BYPRODUCTS ${elf}
  COMMAND ${CMAKE_C_COMPILER} -nostdlib -static-pie -Wl,--build-id=none
    -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/walker.ld $<TARGET_OBJECTS:walker_objects> -o ${elf}
  COMMAND ${CMAKE_OBJCOPY} -O binary --only-section=.text ${elf} ${blob}
  DEPENDS walker_objects $<TARGET_OBJECTS:walker_objects> walker.ld
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(walker_blob STATIC blob.S ${blob})
target_compile_definitions(walker_blob PRIVATE WALKER_BLOB="${blob}")
set_source_files_properties(blob.S PROPERTIES OBJECT_DEPENDS ${blob})
