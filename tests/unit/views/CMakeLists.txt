memprof_library(report_readback readback.c USES views profile_fixtures PkgConfig::CHECK)
target_include_directories(report_readback PUBLIC . PRIVATE ..)

memprof_unit_test(report_data report_readback)
memprof_unit_test(report_text report_readback)
memprof_unit_test(diff report_readback)
memprof_unit_test(folded report_readback)
memprof_unit_test(coverage report_readback)
memprof_unit_test(top_history views profile_fixtures)
