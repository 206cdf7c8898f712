include(${PROJECT_SOURCE_DIR}/cmake/Libdwarf.cmake)

memprof_library(debuginfo
  debug_file.c debug_link.c debuginfod.c die.c dwarf_layout.c eh_frame.c elf_build_id.c
  elf_dynamic.c elf_file.c elf_image.c elf_mapped.c elf_symbols.c isolate.c layout_scan.c
  USES base)
target_link_libraries(debuginfo
  PRIVATE PkgConfig::ELF PkgConfig::ZLIB Libdwarf::Libdwarf ${CMAKE_DL_LIBS})
