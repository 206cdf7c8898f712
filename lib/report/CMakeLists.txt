find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing. On Debian, scripts/install-deps installs it.")
endif()
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/viewers --c_out=. pprof.proto
  DEPENDS viewers/pprof.proto VERBATIM)

memprof_library(report
  catalog.c emitter.c emitter_json.c emitter_yaml.c figures.c gem.c grid.c grouping.c
  launcher.c mismatches.c ranking.c report.c samples.c stats.c structured.c terminal.c
  text.c text_header.c text_names.c text_timeline.c timeline.c totals.c
  native_report.c structured_traces.c text_traces.c warnings.c
  diff/diff.c diff/structured.c diff/text.c diff/warnings.c
  heap/leaks_html.c heap/leaks_report.c heap/leaks_structured.c heap/leaks_text.c
  heap/why_report.c
  html/assets.S html/flame.c html/page.c html/report.c html/tables.c html/timeline.c
  html/tracers.c
  viewers/call_tree.c viewers/folded.c viewers/pprof.c viewers/pprof_stream.c viewers/speedscope.c
  pprof.pb-c.c
  USES heap profile PkgConfig::PROTOBUF PkgConfig::YAML PkgConfig::YAJL)
target_include_directories(report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB page_parts CONFIGURE_DEPENDS html/page/*)
set_source_files_properties(html/assets.S PROPERTIES OBJECT_DEPENDS "${page_parts}"
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/html/page)
