memprof_folder(profile USES base PkgConfig::ZLIB)
