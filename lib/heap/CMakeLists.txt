memprof_folder(heap USES base PkgConfig::YAJL PkgConfig::ZLIB PkgConfig::ZSTD PkgConfig::LZMA)
