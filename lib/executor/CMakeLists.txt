add_library(poolstat_executor
  errors.cpp executor.cpp joint_drain.cpp pool.cpp settings.cpp shutdown.cpp shutdown_tasks.cpp supervised_close.cpp
  async/coroutine_task.cpp async/join.cpp async/parallel_for.cpp async/serial_queue.cpp async/suspensions.cpp
  async/task_group.cpp async/waiting_task.cpp
  async/event_loops.cpp async/outside_work.cpp async/pending_get.cpp
  os/futex.cpp os/processors.cpp os/scheduling.cpp os/shared_slot.cpp os/spin_lock.cpp os/thread.cpp
  queue/admission.cpp queue/task_queue.cpp queue/fifo_queue.cpp queue/lane.cpp queue/rejection_policy.cpp
  task/activation.cpp task/batch.cpp task/callbacks.cpp task/context.cpp task/detail_arena.cpp task/extras.cpp
  task/stored_options.cpp task/task.cpp task/task_state.cpp task/this_task.cpp
  timer/sleeping_coroutines.cpp timer/timer_thread.cpp timer/timers.cpp
  worker/runner.cpp worker/work_loop.cpp worker/workers.cpp)
add_library(poolstat::executor ALIAS poolstat_executor)
poolstat_configure(poolstat_executor)
target_include_directories(poolstat_executor PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(poolstat_executor PUBLIC Threads::Threads PRIVATE poolstat_record)

# Before version 20, libc++ hides std::stop_token, which the public headers use.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 20)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(_LIBCPP_VERSION version POOLSTAT_USES_LIBCXX)
  if(POOLSTAT_USES_LIBCXX)
    target_compile_options(poolstat_executor PUBLIC -fexperimental-library)
  endif()
endif()

target_compile_options(poolstat_executor PRIVATE -fno-semantic-interposition)

set_target_properties(poolstat_executor PROPERTIES EXPORT_NAME executor)
install(TARGETS poolstat_executor EXPORT poolstat)
install(DIRECTORY include/ TYPE INCLUDE)
