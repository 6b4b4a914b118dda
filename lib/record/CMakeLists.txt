# The writer, and what both sides need.
poolstat_add_layer(record
  audit.cpp clock.cpp kernel_text.cpp unloading.cpp
  environment.cpp label.cpp lifecycle_writer.cpp metric_sources.cpp pool_totals.cpp pool_writer.cpp prune.cpp
  recorder.cpp region.cpp task_recorder.cpp thread_writer.cpp)
target_link_libraries(poolstat_record PUBLIC Threads::Threads)

# The reader is a library of its own, so that a program with only an executor does not compile it.
poolstat_add_layer(reader
  await_folding.cpp copy.cpp read_events.cpp read_holds.cpp read_lifecycle.cpp read_only_map.cpp read_pools.cpp
  read_suspended.cpp read_threads.cpp reader.cpp ring_reader.cpp view.cpp)
target_link_libraries(poolstat_reader PUBLIC poolstat_record)

# Installed without headers, because the archives of the executor and the service need them.
foreach(name record reader)
  set_target_properties(poolstat_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS poolstat_${name} EXPORT poolstat)
endforeach()
