# Installing poolstat, and using it from another project.
function(poolstat_add_package_test name)
  poolstat_add_test(${name} LINK poolstat_test_tool ${ARGN})
  target_compile_definitions(${name}_test PRIVATE CMAKE="${CMAKE_COMMAND}" CPACK="${CMAKE_CPACK_COMMAND}"
    LAUNCHER="${CMAKE_CXX_COMPILER_LAUNCHER}" LIBDIR="${CMAKE_INSTALL_LIBDIR}")
endfunction()

if(POOLSTAT_BUILD_DURABLE)
  poolstat_add_package_test(package COST 40
    SOURCES package/layers_test.cpp package/manual_test.cpp package/package_test.cpp)
  if(TARGET poolstat_static AND POOLSTAT_TEST_ALL)
    # With an empty ccache these compile the libraries again.
    poolstat_add_package_test(builds SOURCES package/builds_test.cpp LABEL all COST 90)
  endif()

  # The tests build the consumer. This lets the compiler's warnings and clang-tidy see it too.
  add_library(poolstat_test_consumer OBJECT
    package/consumer/host.cpp package/consumer/main.cpp package/consumer/plugin.cpp package/consumer/service.cpp)
  poolstat_configure(poolstat_test_consumer)
  target_compile_options(poolstat_test_consumer PRIVATE -O0 -g0)
  target_link_libraries(poolstat_test_consumer PRIVATE poolstat::probes poolstat::service poolstat::durable)
endif()
