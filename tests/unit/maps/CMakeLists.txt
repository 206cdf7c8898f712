memprof_unit_test(regions maps)
memprof_unit_test(heap_pages maps)
