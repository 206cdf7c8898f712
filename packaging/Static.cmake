# The same objects as memprof, linked into one file that needs nothing of the system that it runs on.
add_executable(memprof-static EXCLUDE_FROM_ALL static_libc.c)
target_link_libraries(memprof-static PRIVATE main)
target_link_options(memprof-static PRIVATE -static-pie -s LINKER:--wrap=dlopen)
set_target_properties(memprof-static PROPERTIES LINKS_STATICALLY ON POSITION_INDEPENDENT_CODE ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(ELF_VERSION VERSION_EQUAL 0.192)
  target_sources(memprof-static PRIVATE static_libelf.c)
endif()
