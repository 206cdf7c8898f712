memprof_library(recording
  attach.c census.c detach.c keeper.c keeper_control.c live.c reading.c reset.c store.c survey.c
  identity.c table_cache.c table_names.c table_source.c tables.c timeline.c trace_tables.c
  attach_when_ready.c borrowed.c children.c
  native_tables.c origins.c shadow_reader.c
  USES base inject process profile ruby tracers)
