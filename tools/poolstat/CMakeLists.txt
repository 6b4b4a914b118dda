find_package(CLI11 2.1 REQUIRED)

add_executable(poolstat_tool
  check.cpp command_line.cpp events.cpp explain.cpp list.cpp main.cpp output.cpp private_file.cpp report.cpp stacks.cpp
  verdict.cpp)
add_executable(poolstat::tool ALIAS poolstat_tool)
poolstat_configure(poolstat_tool)
set_target_properties(poolstat_tool PROPERTIES OUTPUT_NAME poolstat EXPORT_NAME tool
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS POOLSTAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(poolstat_tool PRIVATE poolstat_capture poolstat_diagnose poolstat_render CLI11::CLI11)
install(TARGETS poolstat_tool EXPORT poolstat)
