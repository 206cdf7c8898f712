if(TARGET commands)
  memprof_unit_test(options commands)
endif()
