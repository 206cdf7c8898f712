# The agent is built apart from the host's flags: sanitizers, fortification and stack protectors
# all need a libc. Its sources are still a target, so that tools find them in the compile database.
add_library(agent_objects OBJECT
  allocation.c builtins.c cache.c frames.c heap_events.c heap_layout.c job.c lanes.c
  layout_check.c layout_probe.c names.c shadow.c stacks.c tables.c vm_count.c
  ruby18_frames.c ruby18_objects.c
  tracers/gc.c tracers/imports.c tracers/linking.c tracers/malloc.c tracers/modules.c
  tracers/resources.c tracers/tallies.c tracers/threads.c tracers/tracer.c
  native/blocks.c native/c_frames.c native/mixed_stack.c native/module_headers.c native/modules.c
  native/sampling.c unwind/rule.c unwind/step.c
  tracers/conversations.c tracers/descriptors.c tracers/http.c tracers/io.c tracers/libmemcached.c
  tracers/memcache_binary.c tracers/memcache_text.c tracers/mysql.c tracers/postgres.c
  tracers/redis.c tracers/requests.c tracers/sql.c tracers/sql_text.c tracers/sqlite.c tracers/stdio.c tracers/text.c
  ${PROJECT_SOURCE_DIR}/arch/x86_64/agent_imports.S)
target_include_directories(agent_objects PRIVATE
  ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/arch/x86_64)
target_compile_options(agent_objects PRIVATE ${MEMPROF_WARNINGS}
  -O2 -ffreestanding -fPIE -fvisibility=hidden -fno-strict-aliasing -fno-stack-protector
  -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE -fcf-protection=none
  -fasynchronous-unwind-tables -mgeneral-regs-only -Wframe-larger-than=512)
# It holds a statement's text, beside a client library that uses far more stack.
set_source_files_properties(tracers/sql.c PROPERTIES COMPILE_OPTIONS -Wframe-larger-than=2560)

set(elf ${CMAKE_CURRENT_BINARY_DIR}/agent.elf)
set(blob ${CMAKE_CURRENT_BINARY_DIR}/agent.bin)
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/import_stubs.bin)
add_custom_command(OUTPUT ${blob} BYPRODUCTS ${elf} ${stubs}
  COMMAND ${CMAKE_C_COMPILER} -nostdlib -static-pie -Wl,--build-id=none,--eh-frame-hdr
    -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/agent.ld $<TARGET_OBJECTS:agent_objects> -o ${elf}
  COMMAND ${CMAKE_OBJCOPY} -O binary --only-section=.text --only-section=.eh_frame*
    ${elf} ${blob}
  COMMAND ${CMAKE_OBJCOPY} -O binary --only-section=.import_stubs ${elf} ${stubs}
  DEPENDS agent_objects $<TARGET_OBJECTS:agent_objects> agent.ld
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(agent_blob STATIC blob.S ${blob})
target_compile_definitions(agent_blob PRIVATE AGENT_BLOB="${blob}" IMPORT_STUBS="${stubs}")
set_source_files_properties(blob.S PROPERTIES OBJECT_DEPENDS ${blob})

add_subdirectory(unwind)
