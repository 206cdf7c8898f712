memprof_library(tracers
  caches.c fd.c gc.c malloc.c requests.c resources.c sql.c tallies.c tracers.c
  USES base process profile ruby)
