memprof_folder(heap USES base process PkgConfig::YAJL PkgConfig::ZLIB PkgConfig::ZSTD PkgConfig::LZMA)
