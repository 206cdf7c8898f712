find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing. On Debian, scripts/install-deps installs it.")
endif()
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/report/formats --c_out=. pprof.proto
  DEPENDS report/formats/pprof.proto VERBATIM)

# ncurses takes a compiled description of a terminal from the variable TERMINFO.
find_program(TIC tic REQUIRED)
set(description ${CMAKE_CURRENT_SOURCE_DIR}/top/fallback.terminfo)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${description})
execute_process(COMMAND ${TIC} -I -Q1 ${description}
  OUTPUT_VARIABLE compiled COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[ \t\n]" "" compiled "${compiled}")
if(NOT compiled MATCHES "hex:[0-9A-Fa-f]+")
  message(FATAL_ERROR "${TIC} has no option -Q. memprof needs ncurses 6.1 or later.")
endif()
file(CONFIGURE OUTPUT fallback_terminal.h
  CONTENT "#define FALLBACK_TERMINFO \"${CMAKE_MATCH_0}\"\n")

memprof_folder(views pprof.pb-c.c USES analysis heap holdings inject maps profile recording render PkgConfig::PROTOBUF)
target_include_directories(views SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(views PRIVATE PkgConfig::NCURSES)
