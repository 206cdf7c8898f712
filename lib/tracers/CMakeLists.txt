memprof_library(tracers
  gc.c malloc.c resources.c tallies.c tracers.c
  USES process profile ruby)
