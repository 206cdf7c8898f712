memprof_folder(maps
  USES arch base debuginfo freestanding inject process profile recording ruby symbols)
