memprof_unit_test(trend leaks m)
memprof_unit_test(saved leaks)
memprof_unit_test(merge leaks)
