# Metrics, health, live configuration, top, serve and the recipes.
poolstat_add_test(metrics SOURCES monitoring/config_test.cpp monitoring/counters_test.cpp monitoring/metrics_test.cpp
  LINK poolstat_test_in_process poolstat::service)

if(POOLSTAT_BUILD_TOOL AND POOLSTAT_TEST_ALL)
  poolstat_add_test(monitoring LABEL all COST 40 LINK poolstat_test_tool poolstat_test_in_process poolstat::service
    SOURCES monitoring/serve_clients_test.cpp monitoring/serve_test.cpp monitoring/top_test.cpp)
  add_dependencies(monitoring_test poolstat_tool poolstat_hangs)
  if(TARGET shop)
    target_sources(monitoring_test PRIVATE monitoring/recipes_test.cpp)
    add_dependencies(monitoring_test shop)
  endif()
  if(TARGET poolstat_serve)
    add_dependencies(monitoring_test poolstat_serve)
  endif()
endif()
