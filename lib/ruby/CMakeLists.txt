memprof_folder(ruby USES arch base debuginfo process profile)
