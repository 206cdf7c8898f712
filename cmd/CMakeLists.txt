folder_sources(sources)
list(FILTER sources EXCLUDE REGEX /cmd/main.c$)
memprof_library(commands ${sources} USES allow keeper leaks recording serve snapshot symbols views watch)
target_include_directories(commands PUBLIC .)

add_library(main OBJECT main.c)
target_link_libraries(main PUBLIC commands)

add_executable(memprof)
target_link_libraries(memprof PRIVATE main)
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
