memprof_library(inject
  area.c calls.c geometry.c hooks.c install.c placement.c plan.c shared_memory.c slack.c uninstall.c
  import_hooks.c remote_linker.c tracer_setup.c
  ../agent/tracers/imports.c ../agent/tracers/linking.c
  native_setup.c ../agent/native/module_headers.c
  USES agent_blob arch base process ruby)
