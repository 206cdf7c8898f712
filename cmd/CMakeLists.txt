add_subdirectory(maps)
add_subdirectory(top)

memprof_library(commands
  attach.c attach_options.c commands.c detach.c diff.c inspect.c keeper.c list.c merge.c messages.c
  maps.c options.c output.c own_room.c progress.c report.c report_options.c reset.c run.c top.c
  dump.c heap_options.c leaks.c why.c
  USES maps_views recording report snapshot symbols top)
target_include_directories(commands INTERFACE .)

add_executable(memprof main.c)
target_link_libraries(memprof PRIVATE commands)
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
