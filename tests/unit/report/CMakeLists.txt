memprof_library(report_readback readback.c USES report profile_fixtures PkgConfig::CHECK)
target_include_directories(report_readback PRIVATE ..)

memprof_unit_test(emitter report_readback)
memprof_unit_test(gem report)
memprof_unit_test(report_data report_readback)
memprof_unit_test(report_text report_readback)
memprof_unit_test(diff report_readback)
memprof_unit_test(folded report_readback)
