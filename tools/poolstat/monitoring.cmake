# poolstat top and poolstat serve.
if(POOLSTAT_BUILD_SERVE)
  include(${PROJECT_SOURCE_DIR}/cmake/Httplib.cmake)
endif()
target_sources(poolstat_tool PRIVATE address.cpp terminal.cpp top.cpp watched_process.cpp)
target_link_libraries(poolstat_tool PRIVATE poolstat_metrics)

set_property(SOURCE serve_apart.cpp serve.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT POOLSTAT_BUILD_SERVE)
  target_sources(poolstat_tool PRIVATE serve_apart.cpp)  # It says that poolstat-serve is missing.
elseif(TARGET PkgConfig::httplib)
  # The same program, but for the one file. serve_apart.cpp says why.
  target_sources(poolstat_tool PRIVATE serve_apart.cpp)
  add_executable(poolstat_serve serve.cpp serve_connections.cpp
    $<FILTER:$<TARGET_OBJECTS:poolstat_tool>,EXCLUDE,/serve_apart\\.cpp>)
  poolstat_configure(poolstat_serve)
  set_target_properties(poolstat_serve PROPERTIES OUTPUT_NAME poolstat-serve
                                                  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  get_target_property(tool_libraries poolstat_tool LINK_LIBRARIES)
  target_link_libraries(poolstat_serve PRIVATE ${tool_libraries} poolstat_httplib)
  install(TARGETS poolstat_serve)
else()
  target_sources(poolstat_tool PRIVATE serve.cpp serve_connections.cpp)
  target_link_libraries(poolstat_tool PRIVATE poolstat_httplib)
endif()
