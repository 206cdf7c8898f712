memprof_folder(tables USES abi base inject process profile ruby tracers)
