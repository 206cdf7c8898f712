# Defines Libdwarf::Libdwarf. Debian 12's libdwarf has no pkg-config file, and each major version
# has its own header folder. CMAKE_PREFIX_PATH selects another installation.
find_path(LIBDWARF_INCLUDE_DIR libdwarf.h PATH_SUFFIXES libdwarf-2 libdwarf-0 libdwarf)
find_library(LIBDWARF_LIBRARY dwarf)
if(NOT LIBDWARF_INCLUDE_DIR OR NOT LIBDWARF_LIBRARY)
  message(FATAL_ERROR "libdwarf is missing. On Debian, scripts/install-deps installs it.")
endif()

add_library(Libdwarf::Libdwarf UNKNOWN IMPORTED GLOBAL)
set_target_properties(Libdwarf::Libdwarf PROPERTIES
  IMPORTED_LOCATION ${LIBDWARF_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${LIBDWARF_INCLUDE_DIR})
