memprof_folder(holdings USES heap leaks render snapshot)
