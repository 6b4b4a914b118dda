add_executable(troubled_service service/troubled_service.cpp)
poolstat_configure(troubled_service)
target_compile_options(troubled_service PRIVATE -O0)
target_link_libraries(troubled_service PRIVATE poolstat::service poolstat::probes)

poolstat_add_test(lifecycle SOURCES service/phases_test.cpp service/watchdog_test.cpp
  LINK poolstat_test_in_process poolstat::service poolstat::probes)
add_dependencies(lifecycle_test troubled_service ordered_shutdown)
set(programs TROUBLED_SERVICE="$<TARGET_FILE:troubled_service>" ORDERED_SHUTDOWN="$<TARGET_FILE:ordered_shutdown>")
if(POOLSTAT_BUILD_TOOL)
  add_dependencies(lifecycle_test poolstat_tool)
  list(APPEND programs TOOL="$<TARGET_FILE:poolstat_tool>")
endif()
set_property(SOURCE service/watchdog_test.cpp PROPERTY COMPILE_DEFINITIONS ${programs})
