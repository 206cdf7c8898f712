add_library(arch_in_target OBJECT agent_imports.S)
target_link_libraries(arch_in_target PRIVATE target_flags)

folder_sources(sources)
list(FILTER sources EXCLUDE REGEX /agent_imports.S$)
memprof_library(arch ${sources} USES base debuginfo PkgConfig::CAPSTONE)
