# The tests read these modules. What needs objcopy or dwz is derived from them at test time.
set(sample_folder ${CMAKE_CURRENT_BINARY_DIR}/samples)
set(sample_build_id 00112233445566778899aabbccddeeff01234567)
set(sample_sources sample/first.c sample/second.c sample/third.c)
add_custom_target(debuginfo_samples)

function(debuginfo_sample name)
  cmake_parse_arguments(ARG "PROGRAM" "" "SOURCES;COMPILE;LINK" ${ARGN})
  set(target debuginfo_sample_${name})
  if(ARG_PROGRAM)
    add_executable(${target} ${ARG_SOURCES})
  else()
    add_library(${target} MODULE ${ARG_SOURCES})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${sample_folder} RUNTIME_OUTPUT_DIRECTORY ${sample_folder})
  target_compile_options(${target} PRIVATE -g ${ARG_COMPILE})
  target_link_options(${target} PRIVATE LINKER:--build-id=0x${sample_build_id} ${ARG_LINK})
  add_dependencies(debuginfo_samples ${target})
endfunction()

debuginfo_sample(dwarf4 SOURCES ${sample_sources} COMPILE -gdwarf-4 LINK LINKER:--hash-style=sysv)
debuginfo_sample(dwarf5 SOURCES ${sample_sources} COMPILE -gdwarf-5 LINK LINKER:--hash-style=gnu)
debuginfo_sample(compressed SOURCES ${sample_sources} COMPILE -gz LINK -gz)
debuginfo_sample(no_frame_header SOURCES ${sample_sources} LINK LINKER:--no-eh-frame-hdr)
debuginfo_sample(no_build_id SOURCES ${sample_sources} LINK LINKER:--build-id=none)
debuginfo_sample(foreign SOURCES sample/foreign.c COMPILE -gdwarf-4 LINK LINKER:--build-id=sha1)
debuginfo_sample(fixed_address PROGRAM SOURCES sample/program.c COMPILE -fno-pie LINK -no-pie)

memprof_library(debuginfo_scratch scratch.c USES debuginfo PkgConfig::CHECK)
target_include_directories(debuginfo_scratch PRIVATE ..)
target_compile_definitions(debuginfo_scratch
  PUBLIC SAMPLES="${sample_folder}/" SAMPLE_BUILD_ID="${sample_build_id}")
add_dependencies(debuginfo_scratch debuginfo_samples)

foreach(name debug_file dwarf_layout elf_damage elf_image isolate)
  memprof_unit_test(${name} debuginfo_scratch ${CMAKE_DL_LIBS})
endforeach()
memprof_unit_test(cfi debuginfo_scratch freestanding)
