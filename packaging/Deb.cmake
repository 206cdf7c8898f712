# `cmake --build build --target package` writes build/memprof_VERSION_amd64.deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The memprof authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory profiler for running Ruby processes")
set(CPACK_PACKAGE_DESCRIPTION
  "memprof attaches to a running, unmodified Ruby process and says what is
allocated where, what is kept, and what keeps it. It needs no gem and no
restart, and is built to be used in production.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/DebianLayout.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
include(CPack)
