memprof_unit_test(trend leaks m)
