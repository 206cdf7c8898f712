memprof_library(profile
  check.c combine.c decode.c encode.c format.c mistaken.c profile.c profile_file.c traces.c
  USES base PkgConfig::ZLIB)
