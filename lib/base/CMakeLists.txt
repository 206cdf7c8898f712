memprof_library(base clock.c error.c file.c text.c USES PkgConfig::GLIB)
