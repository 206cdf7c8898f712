memprof_unit_test(permission process)
