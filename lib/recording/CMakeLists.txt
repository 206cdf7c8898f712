memprof_folder(recording USES base inject process profile ruby tables tracers)
