memprof_library(snapshot
  copy.c copy_control.c copy_run.c guard.c launcher.c records.c safe_point.c sandbox.c sites.c
  snapshot.c spare_memory.c walk.c watch.c
  ruby18/anatomy.c ruby18/data.c ruby18/heap.c ruby18/objects.c ruby18/references.c ruby18/walk.c
  USES arch base heap inject process recording ruby walker_blob)
