memprof_library(heap
  address_index.c builder.c changes.c class_names.c dump_input.c dump_line.c dump_read.c
  dump_repair.c dump_write.c edges.c graph.c holders.c labels.c leaks.c match.c paths.c retainers.c
  routes.c unrooted.c
  USES base PkgConfig::YAJL PkgConfig::ZLIB PkgConfig::ZSTD PkgConfig::LZMA)
