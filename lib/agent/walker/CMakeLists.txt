memprof_blob(walker SOURCES
  check.c details.c indexes.c locals.c members.c name.c objects.c stream.c walk.c ../builtins.c
  PARTS WALKER_BLOB=.text)
