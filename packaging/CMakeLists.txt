include(GNUInstallDirs)

# A library from outside the system's folders has to be found after installing too.
set_target_properties(memprof PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS memprof)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

add_subdirectory(manual)
include(Static.cmake)
include(Deb.cmake)
