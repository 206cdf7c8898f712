folder_sources(sources)
# An archive, so that a blob takes only what it calls.
add_library(freestanding_in_target STATIC ${sources})
target_link_libraries(freestanding_in_target PRIVATE target_flags)

# The host has a libc.
list(FILTER sources EXCLUDE REGEX /builtins.c$)
memprof_library(freestanding ${sources})
