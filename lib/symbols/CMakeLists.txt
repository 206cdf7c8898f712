memprof_folder(symbols USES debuginfo profile)
