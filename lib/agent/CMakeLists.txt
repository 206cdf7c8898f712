memprof_blob(agent SOURCES
  allocation.c builtins.c cache.c forks.c frames.c heap_events.c heap_layout.c job.c lanes.c
  layout_check.c layout_probe.c names.c shadow.c stacks.c tables.c vm_count.c
  ruby18_frames.c ruby18_objects.c
  tracers/gc.c tracers/gvl.c tracers/imports.c tracers/linking.c tracers/malloc.c tracers/modules.c
  tracers/resources.c tracers/tallies.c tracers/threads.c tracers/tracer.c
  native/blocks.c native/c_frames.c native/mixed_stack.c native/module_headers.c native/modules.c
  native/ruby_frames.c native/sampling.c unwind/rule.c unwind/step.c
  tracers/conversations.c tracers/descriptors.c tracers/http.c tracers/io.c tracers/libmemcached.c
  tracers/memcache_binary.c tracers/memcache_text.c tracers/mysql.c tracers/path_text.c tracers/postgres.c
  tracers/redis.c tracers/requests.c tracers/sql.c tracers/sql_text.c tracers/sqlite.c tracers/stdio.c tracers/text.c
  ${PROJECT_SOURCE_DIR}/arch/x86_64/agent_imports.S
  LINK_OPTIONS -Wl,--eh-frame-hdr
  PARTS AGENT_BLOB=.text,.eh_frame* IMPORT_STUBS=.import_stubs)
# It holds a statement's text, beside a client library that uses far more stack.
set_source_files_properties(tracers/sql.c PROPERTIES COMPILE_OPTIONS -Wframe-larger-than=2560)

add_subdirectory(unwind)
