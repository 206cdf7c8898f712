memprof_unit_test(lasting_growth watch)
memprof_unit_test(evidence watch)
