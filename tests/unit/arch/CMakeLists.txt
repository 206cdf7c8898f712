add_library(arch_sample MODULE sample.S allocators.S)
set_target_properties(arch_sample PROPERTIES LINKER_LANGUAGE C)
add_executable(arch_sample_fixed sample.S)
target_compile_definitions(arch_sample_fixed PRIVATE FIXED_ADDRESS)
target_link_options(arch_sample_fixed PRIVATE -no-pie -nostdlib LINKER:--entry=sought)

foreach(name references slow_branches trampolines)
  memprof_unit_test(${name} arch ${CMAKE_DL_LIBS})
  target_compile_definitions(${name}_test PRIVATE
    SAMPLE="$<TARGET_FILE:arch_sample>" FIXED_SAMPLE="$<TARGET_FILE:arch_sample_fixed>")
  add_dependencies(${name}_test arch_sample arch_sample_fixed)
endforeach()
memprof_unit_test(lengths arch PkgConfig::CAPSTONE ${CMAKE_DL_LIBS})
