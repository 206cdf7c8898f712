memprof_library(agent_fixture fixture.c USES agent_on_host abi unit_main)

memprof_unit_test(agent_cache agent_fixture)
memprof_unit_test(agent_chain agent_fixture)
memprof_unit_test(agent_peak agent_fixture tables)
memprof_unit_test(agent_shadow agent_fixture)
memprof_unit_test(agent_tables agent_fixture)
