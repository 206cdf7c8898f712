memprof_unit_test(regions maps)
