add_library(poolstat_probes cancellable_io.cpp condition_variable.cpp hold_counter.cpp mutex.cpp pool_probe.cpp)
add_library(poolstat::probes ALIAS poolstat_probes)
poolstat_configure(poolstat_probes)
target_compile_options(poolstat_probes PRIVATE -fno-semantic-interposition)
target_include_directories(poolstat_probes PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(poolstat_probes PUBLIC poolstat_executor PRIVATE poolstat_record)
target_link_libraries(poolstat_probes PRIVATE rt)  # for timer_create before glibc 2.34

set_target_properties(poolstat_probes PROPERTIES EXPORT_NAME probes)
install(TARGETS poolstat_probes EXPORT poolstat)
install(DIRECTORY include/ TYPE INCLUDE)
