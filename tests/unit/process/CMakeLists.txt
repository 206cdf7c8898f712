memprof_unit_test(bpf process)
memprof_unit_test(maps process)
memprof_unit_test(permission process)

add_executable(remote_call_victim victim.c)
target_compile_definitions(remote_call_victim PRIVATE _GNU_SOURCE)
memprof_unit_test(remote_call process)
target_compile_definitions(remote_call_test PRIVATE VICTIM="$<TARGET_FILE:remote_call_victim>")
add_dependencies(remote_call_test remote_call_victim)

memprof_unit_test(room process)
target_link_options(room_test PRIVATE LINKER:--wrap=cgroups_find)
