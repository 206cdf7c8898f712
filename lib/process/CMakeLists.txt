find_package(Threads REQUIRED)
memprof_library(process
  bpf.c cgroup.c headroom.c room_watch.c hold.c maps.c memory.c modules.c page_map.c permission.c process.c
  remote_call.c room.c seccomp.c signal_frames.c startup.c status.c stopping.c tree.c usage.c
  USES arch base debuginfo Threads::Threads)
