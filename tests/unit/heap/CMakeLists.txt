memprof_unit_test(labels heap)
memprof_unit_test(sandbox snapshot)
