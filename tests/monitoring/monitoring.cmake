# Metrics, health, top, serve and the recipes.
if(POOLSTAT_BUILD_TOOL AND POOLSTAT_TEST_ALL)
  poolstat_add_test(monitoring LABEL all LINK poolstat_test_tool poolstat_test_in_process
    SOURCES monitoring/serve_test.cpp monitoring/top_test.cpp)
  add_dependencies(monitoring_test poolstat_tool poolstat_hangs)
  if(TARGET poolstat_serve)
    add_dependencies(monitoring_test poolstat_serve)
  endif()
endif()
