memprof_library(base clock.c destination.c draft.c error.c fault.c file.c text.c USES PkgConfig::GLIB)
