# Builds NAME_fuzz.c and runs it briefly with a fixed seed, starting from the files in SEEDS.
function(memprof_fuzz_target name)
  cmake_parse_arguments(ARG "" "RUNS;SEEDS" "USES" ${ARGN})
  add_executable(${name}_fuzz ${name}_fuzz.c)
  target_link_libraries(${name}_fuzz PRIVATE host_flags ${ARG_USES})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus)
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME fuzz.${name}
    COMMAND ${name}_fuzz -seed=1 -runs=${ARG_RUNS} -timeout=20 ${corpus} ${ARG_SEEDS})
  set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 180 LABELS fuzz)
endfunction()

memprof_library(fuzz_support support.c USES process)

add_subdirectory(arch)
add_subdirectory(debuginfo)
add_subdirectory(native)
add_subdirectory(process)
add_subdirectory(profile)
add_subdirectory(recording)
add_subdirectory(space)
add_subdirectory(tracers)
add_subdirectory(ruby18)
