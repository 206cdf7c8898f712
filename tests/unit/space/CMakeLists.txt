memprof_unit_test(regions space)
