folder_sources(sources)
# An archive, so that a blob takes only what it calls.
add_library(freestanding_in_target STATIC ${sources})
target_link_libraries(freestanding_in_target PRIVATE target_flags)
# These run once for a module, and room in the resident area is scarce.
set_source_files_properties(elf/dynamic_section.c elf/embedded.c elf/imports.c elf/sqlite_api.c
  elf/trampolines.c PROPERTIES COMPILE_OPTIONS -Os)

# The host has a libc.
list(FILTER sources EXCLUDE REGEX /builtins.c$)
memprof_library(freestanding ${sources})
