memprof_library(arch
  decoder.c pointer_paths.c references.c registers.c routine.c trampolines.c
  USES base debuginfo PkgConfig::CAPSTONE)
