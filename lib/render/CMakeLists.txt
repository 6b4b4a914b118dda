find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

# The page's style and script become string constants. A change to either makes CMake run again.
file(READ html/page.css page_css)
file(READ html/page.js page_js)
configure_file(html/assets.hpp.in generated/html_assets.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/page.css html/page.js)

poolstat_add_layer(render
  explanations_text.cpp findings_text.cpp history_text.cpp json_limits.cpp json_reader.cpp
  json_writer.cpp page.cpp live_text.cpp pools_text.cpp report_text.cpp stacks_text.cpp timeline.cpp
  snapshot_checks.cpp
  html/cycle.cpp html/document.cpp html/events.cpp html/lanes.cpp html/markup.cpp html/processes.cpp
  html/program_state.cpp html/report_index.cpp html/shutdown_start.cpp html/stack.cpp html/thread_lanes.cpp
  html/threads.cpp html/time_axis.cpp html/verdict.cpp html/wait_graph.cpp html/work.cpp)
target_include_directories(poolstat_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(poolstat_render PUBLIC poolstat_model PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
install(FILES report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/poolstat)
