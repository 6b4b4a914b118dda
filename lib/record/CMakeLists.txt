poolstat_add_layer(record
  # Both sides.
  audit.cpp clock.cpp kernel_text.cpp unloading.cpp
  # The writer.
  copy.cpp environment.cpp label.cpp lifecycle_writer.cpp pool_totals.cpp pool_writer.cpp prune.cpp recorder.cpp
  region.cpp task_recorder.cpp thread_writer.cpp
  # The reader.
  read_events.cpp read_holds.cpp read_lifecycle.cpp read_only_map.cpp read_pools.cpp read_threads.cpp reader.cpp
  await_folding.cpp read_suspended.cpp ring_reader.cpp view.cpp)
target_link_libraries(poolstat_record PUBLIC Threads::Threads)

# Installed without headers, because the executor's archive needs it.
set_target_properties(poolstat_record PROPERTIES EXPORT_NAME record)
install(TARGETS poolstat_record EXPORT poolstat)

# The list of metrics that are kept outside the record.
target_sources(poolstat_record PRIVATE metric_sources.cpp)
