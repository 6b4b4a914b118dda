# The catalogue of hangs: both demo and test fixture. Each file's first line names its finding.
function(poolstat_add_hangs library)
  foreach(name IN LISTS ARGN)
    add_executable(hang_${name} ${name}.cpp)
    poolstat_configure(hang_${name})
    target_compile_options(hang_${name} PRIVATE -g)
    set_target_properties(hang_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(hang_${name} PRIVATE ${library})
    add_dependencies(poolstat_hangs hang_${name})
  endforeach()
endfunction()
add_custom_target(poolstat_hangs)

# Programs that know nothing of poolstat.
poolstat_add_hangs(Threads::Threads
  barrier_short child_never_ends cleanup_in_handler condvar_destroyed contended_locks fifo_open file_lock
  initialiser_stuck join_under_lock lock_cycle lock_held lock_in_other_process lost_wakeup main_thread_ended own_pool
  owner_gone pipe_blocked plugin_unload promise_never_kept relock retry_loop rwlock_held semaphore_never_posted
  server_never_stopped sigterm_no_effect slow_flush spawn_stuck spin_on_flag stdio_lock_at_exit stopped_process)

poolstat_add_hangs(poolstat::executor
  backlog delayed_task_pending healthy_service pool_starvation shutdown_not_requested shutdown_order task_deadlock
  task_ignores_stop task_overdue task_swallows_cancel task_waits_for_lock tasks_abandoned worker_dies)

poolstat_add_hangs(poolstat::probes hold_leaked reader_blocks_writer)
poolstat_add_hangs(poolstat::service lock_across_shutdown)

add_library(hang_plugin MODULE plugin.cpp)
poolstat_configure(hang_plugin)
target_compile_options(hang_plugin PRIVATE -g)
target_compile_definitions(hang_plugin_unload PRIVATE PLUGIN_PATH="$<TARGET_FILE:hang_plugin>")
target_link_libraries(hang_plugin_unload PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(hang_plugin_unload hang_plugin)
