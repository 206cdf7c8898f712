memprof_library(snapshot
  copy.c launcher.c records.c safe_point.c sandbox.c sites.c snapshot.c spare_memory.c walk.c watch.c
  USES heap recording walker_blob)
