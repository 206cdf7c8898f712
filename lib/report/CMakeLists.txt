memprof_library(report
  catalog.c emitter.c emitter_json.c emitter_yaml.c figures.c gem.c grid.c grouping.c
  launcher.c report.c stats.c structured.c terminal.c
  text.c text_header.c text_names.c text_timeline.c timeline.c totals.c
  warnings.c
  USES profile PkgConfig::YAML PkgConfig::YAJL)
