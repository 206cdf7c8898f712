memprof_library(ruby
  allocators.c class_names.c description.c finalizers.c vm_loop.c
  heap_pages.c implementations.c object_traits.c offsets.c untested.c versions.c vm.c vm_search.c
  ruby18.c ruby18_reader.c
  USES arch base debuginfo process profile)
