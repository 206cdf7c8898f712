# Flags for code that runs in a target. Sanitizers, fortification and stack protectors all need a libc.
add_library(target_flags INTERFACE)
target_include_directories(target_flags INTERFACE ${PROJECT_SOURCE_DIR}/lib ${MEMPROF_ARCH_DIR})
target_compile_options(target_flags INTERFACE ${MEMPROF_WARNINGS}
  -O2 -ffreestanding -fPIE -fvisibility=hidden -fno-strict-aliasing -fno-stack-protector
  -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE -fcf-protection=none
  -fasynchronous-unwind-tables -mgeneral-regs-only -Wframe-larger-than=512)

# Builds the folder's C files as NAME_objects, a target so that tools find them in the compile
# database. NAME.ld links them with the object libraries in OBJECTS and with lib/freestanding. Each of
# PARTS, as MACRO=SECTION[,SECTION...], is copied to a file that blob.S knows by that macro and embeds
# in the library NAME_blob.
function(memprof_blob name)
  cmake_parse_arguments(ARG "" "" "OBJECTS;LINK_OPTIONS;PARTS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name}_objects OBJECT ${sources})
  target_link_libraries(${name}_objects PRIVATE target_flags)
  set(libraries ${name}_objects ${ARG_OBJECTS})
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

  set(elf ${CMAKE_CURRENT_BINARY_DIR}/${name}.elf)
  add_library(${name}_blob STATIC blob.S)
  set(files)
  set(copy_commands)
  foreach(part ${ARG_PARTS})
    string(REGEX REPLACE "[=,]" ";" sections ${part})
    list(POP_FRONT sections macro)
    list(TRANSFORM sections PREPEND --only-section=)
    string(TOLOWER ${macro}.bin file)
    set(file ${CMAKE_CURRENT_BINARY_DIR}/${file})
    list(APPEND files ${file})
    list(APPEND copy_commands COMMAND ${CMAKE_OBJCOPY} -O binary ${sections} ${elf} ${file})
    target_compile_definitions(${name}_blob PRIVATE ${macro}="${file}")
  endforeach()

  add_custom_command(OUTPUT ${files} BYPRODUCTS ${elf}
    COMMAND ${CMAKE_C_COMPILER} -nostdlib -static-pie -Wl,--build-id=none ${ARG_LINK_OPTIONS}
      -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/${name}.ld ${objects}
      $<TARGET_FILE:freestanding_in_target> -o ${elf}
    ${copy_commands}
    DEPENDS ${libraries} ${objects} freestanding_in_target ${name}.ld
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${name}_blob PRIVATE ${files})
  set_source_files_properties(blob.S PROPERTIES OBJECT_DEPENDS "${files}")
endfunction()
