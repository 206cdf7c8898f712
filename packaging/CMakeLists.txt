include(Static.cmake)
