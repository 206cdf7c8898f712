# ncurses takes a compiled description of a terminal from the variable TERMINFO.
find_program(TIC tic REQUIRED)
set(description ${CMAKE_CURRENT_SOURCE_DIR}/fallback.terminfo)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${description})
execute_process(COMMAND ${TIC} -I -Q1 ${description}
  OUTPUT_VARIABLE compiled COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[ \t\n]" "" compiled "${compiled}")
if(NOT compiled MATCHES "hex:[0-9A-Fa-f]+")
  message(FATAL_ERROR "${TIC} has no option -Q. memprof needs ncurses 6.1 or later.")
endif()
file(CONFIGURE OUTPUT fallback_terminal.h
  CONTENT "#define FALLBACK_TERMINFO \"${CMAKE_MATCH_0}\"\n")

memprof_library(top
  draw.c draw_header.c draw_stacks.c draw_table.c feed.c history.c screen.c view.c
  USES recording report)
target_include_directories(top PUBLIC .. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(top PRIVATE PkgConfig::NCURSES)
