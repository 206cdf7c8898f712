set(seed_folder ${CMAKE_CURRENT_BINARY_DIR}/seeds)
memprof_fuzz_target(elf_image RUNS 100000 SEEDS ${seed_folder} USES debuginfo)

function(elf_seed name)
  add_library(elf_seed_${name} MODULE seed.c)
  set_target_properties(elf_seed_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${seed_folder})
  target_compile_options(elf_seed_${name} PRIVATE -O0 -g0)
  target_link_options(elf_seed_${name} PRIVATE
    -nostdlib LINKER:--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=4096 ${ARGN})
  add_dependencies(elf_image_fuzz elf_seed_${name})
endfunction()

elf_seed(gnu_hash LINKER:--hash-style=gnu)
elf_seed(sysv_hash_without_frame_header LINKER:--hash-style=sysv,--no-eh-frame-hdr)
