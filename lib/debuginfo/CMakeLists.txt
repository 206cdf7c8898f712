include(${PROJECT_SOURCE_DIR}/cmake/Libdwarf.cmake)

# libiberty comes only as an archive.
find_library(LIBIBERTY_LIBRARY iberty)
if(NOT LIBIBERTY_LIBRARY)
  message(FATAL_ERROR "libiberty is missing. On Debian, scripts/install-deps installs it.")
endif()

memprof_library(debuginfo
  debug_file.c debug_link.c debuginfod.c die.c dwarf_layout.c eh_frame.c elf_build_id.c
  elf_dynamic.c elf_file.c elf_image.c elf_mapped.c elf_symbols.c isolate.c layout_scan.c
  confine.c demangle.c source_lookup.c source_scan.c
  USES base)
target_link_libraries(debuginfo
  PRIVATE PkgConfig::ELF PkgConfig::SECCOMP PkgConfig::ZLIB Libdwarf::Libdwarf
  ${LIBIBERTY_LIBRARY} ${CMAKE_DL_LIBS})
