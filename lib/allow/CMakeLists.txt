# It names no libc, so that the loaders of glibc and musl both take it.
add_library(preload MODULE preload.c)
target_link_libraries(preload PRIVATE target_flags)
target_link_options(preload PRIVATE -nostdlib -s
  LINKER:--build-id=none,--hash-style=both,-z,noexecstack,-z,now)
set(preload ${CMAKE_CURRENT_BINARY_DIR}/libpreload.so)

memprof_library(allow blob.S preload_file.c USES base)
add_dependencies(allow preload)
set_source_files_properties(blob.S PROPERTIES
  COMPILE_DEFINITIONS PRELOAD="${preload}" OBJECT_DEPENDS ${preload})
