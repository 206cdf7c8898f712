memprof_library(space
  address.c call_chain.c glibc_malloc.c images.c jemalloc.c regions.c space.c stacks.c survey.c
  USES arch base debuginfo inject process profile recording ruby symbols unwind)
