memprof_folder(base USES PkgConfig::GLIB)
