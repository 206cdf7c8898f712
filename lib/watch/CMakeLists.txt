memprof_folder(watch USES keeper leaks serve snapshot views)
