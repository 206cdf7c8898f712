memprof_library(heap
  address_index.c builder.c class_names.c graph.c
  USES base PkgConfig::YAJL PkgConfig::ZLIB)
