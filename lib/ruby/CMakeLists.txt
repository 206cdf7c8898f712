memprof_library(ruby allocators.c description.c heap_pages.c implementations.c versions.c vm.c USES arch debuginfo process profile)
