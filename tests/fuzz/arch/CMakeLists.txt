memprof_fuzz_target(code RUNS 3000 USES fuzz_support arch)

add_library(code_seed MODULE seed.S)
set_target_properties(code_seed PROPERTIES LINKER_LANGUAGE C)
target_link_options(code_seed PRIVATE
  -nostdlib LINKER:--eh-frame-hdr,-z,noseparate-code,-z,norelro,-z,max-page-size=4096)
add_dependencies(code_fuzz code_seed)
