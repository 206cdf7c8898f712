memprof_library(base clock.c error.c fault.c file.c text.c USES PkgConfig::GLIB)
