memprof_library(arch
  decoder.c operands.c pointer_paths.c references.c registers.c returned_value.c routine.c trampolines.c
  copy_registers.c launcher.S
  USES base debuginfo PkgConfig::CAPSTONE)
