find_package(Threads REQUIRED)
memprof_folder(process USES arch base debuginfo Threads::Threads)
