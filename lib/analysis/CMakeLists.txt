memprof_folder(analysis USES profile render)
