memprof_folder(keeper USES recording)
