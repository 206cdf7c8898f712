memprof_unit_test(bpf process)
memprof_unit_test(maps process)
memprof_unit_test(permission process)
