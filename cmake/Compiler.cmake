set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(MEMPROF_WARNINGS
  -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wundef -Wvla -Wwrite-strings -Wimplicit-fallthrough)

# Flags for code that runs in memprof's own process. The agent has its own.
add_library(host_flags INTERFACE)
target_include_directories(host_flags INTERFACE ${PROJECT_SOURCE_DIR}/lib ${MEMPROF_ARCH_DIR})
target_compile_definitions(host_flags INTERFACE _GNU_SOURCE MEMPROF_VERSION="${PROJECT_VERSION}")
target_compile_options(host_flags INTERFACE ${MEMPROF_WARNINGS} -fstack-protector-strong)

if(MEMPROF_SANITIZE OR MEMPROF_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(host_flags INTERFACE ${sanitizers})
  # The tests start memprof thousands of times, and it starts sooner with these linked in.
  target_link_options(host_flags INTERFACE ${sanitizers}
    "$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()
if(MEMPROF_FUZZ)
  target_compile_options(host_flags INTERFACE -fsanitize=fuzzer-no-link)
endif()

# USES names what a library may depend on, so dependencies run one way.
function(memprof_library name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC host_flags ${ARG_USES})
endfunction()

# The sources of the present folder and of its subfolders.
function(folder_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.S)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# The library of a whole folder. Other arguments are generated sources, and USES.
function(memprof_folder name)
  folder_sources(sources)
  memprof_library(${name} ${sources} ${ARGN})
endfunction()
