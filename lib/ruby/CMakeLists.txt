memprof_library(ruby
  allocators.c description.c heap_pages.c implementations.c offsets.c versions.c vm.c
  ruby18.c ruby18_reader.c
  USES arch debuginfo process profile)
