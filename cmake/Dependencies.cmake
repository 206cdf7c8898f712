find_package(PkgConfig REQUIRED)

# Defines TARGET, which links SHARED. A program with the property LINKS_STATICALLY gets ARCHIVES.
function(add_dependency target)
  cmake_parse_arguments(ARG "" "" "INCLUDES;OPTIONS;SHARED;ARCHIVES" ${ARGN})
  set(static $<BOOL:$<TARGET_PROPERTY:LINKS_STATICALLY>>)
  list(TRANSFORM ARG_SHARED REPLACE ".+" "$<$<NOT:${static}>:\\0>")
  list(TRANSFORM ARG_ARCHIVES REPLACE ".+" "$<${static}:\\0>")
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${ARG_INCLUDES})
  target_compile_options(${target} INTERFACE ${ARG_OPTIONS})
  target_link_libraries(${target} INTERFACE ${ARG_SHARED} ${ARG_ARCHIVES})
endfunction()

# Defines PkgConfig::PREFIX.
function(require_package prefix module)
  pkg_check_modules(${prefix} ${module})
  if(NOT ${prefix}_FOUND)
    message(FATAL_ERROR "${module} is missing. On Debian, scripts/install-deps installs it.")
  endif()
  set(archives ${${prefix}_STATIC_LIBRARIES})
  list(TRANSFORM archives REPLACE "^yajl$" yajl_s)
  list(TRANSFORM archives PREPEND -l)
  set(folders ${${prefix}_STATIC_LIBRARY_DIRS})
  list(TRANSFORM folders PREPEND -L)
  add_dependency(PkgConfig::${prefix} INCLUDES ${${prefix}_INCLUDE_DIRS}
    OPTIONS ${${prefix}_CFLAGS_OTHER} SHARED ${${prefix}_LINK_LIBRARIES}
    ARCHIVES ${folders} ${archives})
endfunction()

require_package(GLIB glib-2.0)
require_package(ELF libelf)
require_package(CAPSTONE capstone)
require_package(YAML yaml-0.1)
require_package(YAJL yajl)
require_package(ZLIB zlib)
require_package(NCURSES ncursesw)
require_package(PROTOBUF libprotobuf-c)
