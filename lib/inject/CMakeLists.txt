memprof_folder(inject USES abi agent_blob arch base freestanding process ruby)
