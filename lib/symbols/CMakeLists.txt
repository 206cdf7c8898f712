memprof_library(symbols resolve.c USES debuginfo profile)
