memprof_blob(walker SOURCES
  details.c indexes.c locals.c members.c name.c objects.c stream.c walk.c ../builtins.c
  PARTS WALKER_BLOB=.text)
