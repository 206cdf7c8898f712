memprof_unit_test(sql_text agent_on_host base)
memprof_unit_test(path_text agent_on_host base)
memprof_unit_test(wire agent_fixture)
