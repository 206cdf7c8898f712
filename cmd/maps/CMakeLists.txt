memprof_library(maps_views address_data.c address_text.c space_data.c space_text.c views.c
  USES report space)
target_include_directories(maps_views PUBLIC ..)
