memprof_folder(leaks USES analysis heap maps recording render snapshot symbols tables)
