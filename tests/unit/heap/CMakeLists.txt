memprof_unit_test(labels heap)
memprof_unit_test(sandbox snapshot)

memprof_library(heap_graphs graphs.c USES heap)
foreach(name holders match paths)
  memprof_unit_test(${name} heap_graphs)
endforeach()
memprof_unit_test(spill base)
