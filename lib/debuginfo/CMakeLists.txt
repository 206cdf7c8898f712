memprof_library(debuginfo
  eh_frame.c elf_build_id.c elf_dynamic.c elf_file.c elf_image.c elf_mapped.c elf_symbols.c
  USES base PkgConfig::ELF)
