memprof_fuzz_target(ruby18_heap RUNS 3000 USES fuzz_support snapshot)
