cmake_minimum_required(VERSION 3.20)
project(memprof VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "memprof runs on Linux x86-64 only")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

option(MEMPROF_SANITIZE "Build host code with ASan and UBSan" OFF)
option(MEMPROF_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(lib/base)
add_subdirectory(lib/debuginfo)
add_subdirectory(lib/profile)
add_subdirectory(lib/report)

enable_testing()
add_subdirectory(tests)
