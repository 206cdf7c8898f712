memprof_folder(holdings USES heap maps render snapshot)
