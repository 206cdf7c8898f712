add_executable(memprof
  attach.c attach_options.c detach.c inspect.c keeper.c list.c main.c messages.c options.c progress.c
  report.c reset.c run.c)
target_link_libraries(memprof PRIVATE recording report)
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
