# Metrics, health and live configuration.
target_sources(poolstat_service PRIVATE monitoring.cpp)
target_link_libraries(poolstat_service PRIVATE poolstat_metrics)

# Only its headers are used, so nobody who links the library needs the package.
find_package(nlohmann_json 3.9 QUIET)
if(nlohmann_json_FOUND)
  target_sources(poolstat_service PRIVATE config_file.cpp config_watcher.cpp)
  # Apart, so that only a program with a ConfigWatcher links the JSON parser.
  set_property(SOURCE config_file.cpp config_watcher.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(poolstat_service SYSTEM PRIVATE
    $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  message(STATUS "poolstat::service is built without ConfigWatcher, which needs nlohmann/json 3.9")
endif()
