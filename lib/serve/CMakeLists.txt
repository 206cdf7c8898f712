memprof_folder(serve USES analysis debuginfo heap recording views)
target_link_libraries(serve PRIVATE PkgConfig::EVENT_HTTP PkgConfig::EVENT)
