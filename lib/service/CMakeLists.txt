add_library(poolstat_service
  budget.cpp drain_deadline.cpp lifecycle.cpp notify_socket.cpp phase_closes.cpp phase_runner.cpp phase_thread.cpp
  progress.cpp ready_notice.cpp report_folder.cpp report_thread.cpp reporter.cpp signal_chain.cpp text_output.cpp
  tool_run.cpp trigger.cpp watchdog.cpp)
add_library(poolstat::service ALIAS poolstat_service)
poolstat_configure(poolstat_service)
target_include_directories(poolstat_service PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(poolstat_service PUBLIC poolstat_executor PRIVATE poolstat_reader)
include(monitoring.cmake)

set_target_properties(poolstat_service PROPERTIES EXPORT_NAME service)
install(TARGETS poolstat_service EXPORT poolstat)
install(DIRECTORY include/ TYPE INCLUDE)
