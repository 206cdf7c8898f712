include(${PROJECT_SOURCE_DIR}/cmake/Libdwarf.cmake)

# libiberty comes only as an archive.
find_library(LIBIBERTY_LIBRARY iberty)
if(NOT LIBIBERTY_LIBRARY)
  message(FATAL_ERROR "libiberty is missing. On Debian, scripts/install-deps installs it.")
endif()

memprof_folder(debuginfo USES base freestanding)
target_link_libraries(debuginfo
  PRIVATE PkgConfig::ELF PkgConfig::SECCOMP PkgConfig::ZLIB Libdwarf::Libdwarf
  ${LIBIBERTY_LIBRARY} ${CMAKE_DL_LIBS})
