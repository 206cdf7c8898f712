# Builds code that runs in a target, apart from the host's flags: sanitizers, fortification and
# stack protectors all need a libc.
#
# SOURCES become NAME_objects, a target so that tools find them in the compile database, and are
# linked by NAME.ld. Each of PARTS, as MACRO=SECTION[,SECTION...], is copied to a file that blob.S
# knows by that macro and embeds in the library NAME_blob.
function(memprof_blob name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK_OPTIONS;PARTS" ${ARGN})
  add_library(${name}_objects OBJECT ${ARG_SOURCES})
  target_include_directories(${name}_objects PRIVATE
    ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/arch/x86_64)
  target_compile_options(${name}_objects PRIVATE ${MEMPROF_WARNINGS}
    -O2 -ffreestanding -fPIE -fvisibility=hidden -fno-strict-aliasing -fno-stack-protector
    -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE -fcf-protection=none
    -fasynchronous-unwind-tables -mgeneral-regs-only -Wframe-larger-than=512)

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
      -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/${name}.ld $<TARGET_OBJECTS:${name}_objects> -o ${elf}
    ${copy_commands}
    DEPENDS ${name}_objects $<TARGET_OBJECTS:${name}_objects> ${name}.ld
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${name}_blob PRIVATE ${files})
  set_source_files_properties(blob.S PROPERTIES OBJECT_DEPENDS "${files}")
endfunction()
