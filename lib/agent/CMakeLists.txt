memprof_blob(agent OBJECTS arch_in_target LINK_OPTIONS -Wl,--eh-frame-hdr
  PARTS AGENT_BLOB=.text,.eh_frame* IMPORT_STUBS=.import_stubs)
# It holds a statement's text, beside a client library that uses far more stack.
set_source_files_properties(tracers/sql.c PROPERTIES COMPILE_OPTIONS -Wframe-larger-than=2560)
# These run once for a module, and room in the resident area is scarce.
set_source_files_properties(imports/late_extensions.c imports/late_modules.c imports/loaded_modules.c
  PROPERTIES COMPILE_OPTIONS -Os)

# The same code with the host's flags, for the unit tests and the fuzz targets.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
memprof_library(agent_on_host ${sources} USES freestanding)
set_target_properties(agent_on_host PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(agent_on_host PRIVATE -fno-strict-aliasing)
