# Defines Libdwarf::Libdwarf. Debian 12's libdwarf has no pkg-config file, and each major version
# has its own header folder. CMAKE_PREFIX_PATH selects another installation.
find_path(LIBDWARF_INCLUDE_DIR libdwarf.h PATH_SUFFIXES libdwarf-2 libdwarf-0 libdwarf)
# The old and the new API give the same names to different functions, so the library has to be the
# one that came with this header.
string(REGEX REPLACE "/include(/[^/]*)?$" "" libdwarf_prefix "${LIBDWARF_INCLUDE_DIR}")
find_library(LIBDWARF_LIBRARY dwarf HINTS ${libdwarf_prefix}/lib ${libdwarf_prefix}/lib64
  NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
if(NOT LIBDWARF_INCLUDE_DIR OR NOT LIBDWARF_LIBRARY)
  message(FATAL_ERROR "libdwarf is missing. On Debian, scripts/install-deps installs it.")
endif()

# The newer versions have a pkg-config file, which names what else their archive needs.
pkg_check_modules(LIBDWARF QUIET libdwarf)
list(TRANSFORM LIBDWARF_STATIC_LIBRARIES PREPEND -l OUTPUT_VARIABLE libdwarf_needs)
cmake_path(GET LIBDWARF_LIBRARY PARENT_PATH libdwarf_folder)
add_dependency(Libdwarf::Libdwarf INCLUDES ${LIBDWARF_INCLUDE_DIR} SHARED ${LIBDWARF_LIBRARY}
  ARCHIVES -L${libdwarf_folder} -ldwarf ${libdwarf_needs} -lelf -lz)
