memprof_unit_test(metrics serve)
memprof_unit_test(alloc_history serve)
