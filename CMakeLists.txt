cmake_minimum_required(VERSION 3.20)
project(memprof VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "memprof runs on Linux x86-64 only")
endif()
set(MEMPROF_ARCH_DIR ${PROJECT_SOURCE_DIR}/arch/${CMAKE_SYSTEM_PROCESSOR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

option(MEMPROF_SANITIZE "Build host code with ASan and UBSan" OFF)
option(MEMPROF_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Freestanding.cmake)

# Each folder uses only those before it.
foreach(folder
    lib/base lib/abi lib/freestanding lib/debuginfo ${MEMPROF_ARCH_DIR} lib/agent lib/walker lib/allow
    lib/process lib/profile lib/symbols lib/heap lib/ruby lib/tracers lib/inject lib/tables lib/recording
    lib/keeper lib/maps lib/snapshot lib/render lib/analysis lib/leaks lib/holdings lib/views
    lib/serve lib/watch)
  add_subdirectory(${folder})
endforeach()

enable_testing()
if(NOT MEMPROF_FUZZ)
  add_subdirectory(cmd)
  add_subdirectory(packaging)
endif()
add_subdirectory(tests)
