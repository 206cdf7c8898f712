memprof_folder(render USES base PkgConfig::YAML PkgConfig::YAJL)

file(GLOB page_parts CONFIGURE_DEPENDS html/page/*)
set_source_files_properties(html/assets.S PROPERTIES OBJECT_DEPENDS "${page_parts}"
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/html/page)
