memprof_unit_test(gem analysis)
