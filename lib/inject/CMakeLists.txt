memprof_library(inject
  area.c calls.c geometry.c hooks.c install.c placement.c plan.c shared_memory.c slack.c uninstall.c
  USES agent_blob arch process ruby)
