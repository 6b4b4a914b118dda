find_package(CLI11 2.1 REQUIRED)
find_package(fmt REQUIRED)

add_executable(poolstat_tool
  check.cpp command_line.cpp events.cpp explain.cpp list.cpp main.cpp output.cpp private_file.cpp report.cpp stacks.cpp
  live_verdict.cpp no_mincore.cpp target.cpp timed_write.cpp verdict.cpp
  helper_process.cpp isolated_job.cpp process_tree.cpp signal_names.cpp
  stop.cpp stop_progress.cpp
  command_tree.cpp github_actions.cpp hang.cpp junit.cpp orphan_signals.cpp output_relay.cpp run.cpp run_report.cpp
  signal_witness.cpp)
add_executable(poolstat::tool ALIAS poolstat_tool)
poolstat_configure(poolstat_tool)
set_target_properties(poolstat_tool PROPERTIES OUTPUT_NAME poolstat EXPORT_NAME tool
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS POOLSTAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(poolstat_tool PRIVATE poolstat_capture poolstat_diagnose poolstat_render CLI11::CLI11 fmt::fmt)
if(POOLSTAT_BUILD_DURABLE)
  find_package(nlohmann_json 3.9 REQUIRED)
  target_sources(poolstat_tool PRIVATE jobs.cpp)
  set_property(SOURCE command_line.cpp APPEND PROPERTY COMPILE_DEFINITIONS POOLSTAT_HAS_JOBS)
  target_link_libraries(poolstat_tool PRIVATE poolstat::durable nlohmann_json::nlohmann_json)
endif()
install(TARGETS poolstat_tool EXPORT poolstat)

include(monitoring.cmake)
if(POOLSTAT_STATIC_TOOL OR NOT BUILD_SHARED_LIBS)
  include(static.cmake)
endif()
