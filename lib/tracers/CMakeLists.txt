memprof_folder(tracers USES base process profile ruby)
