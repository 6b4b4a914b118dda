find_package(PkgConfig REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  pkg_check_modules(capstone REQUIRED IMPORTED_TARGET capstone)
  set(processor_libraries PkgConfig::capstone)
  set(processor_sources arch/musl_x86_64.cpp arch/x86_64.cpp arch/x86_64_decoder.cpp)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(processor_sources arch/aarch64.cpp arch/aarch64_calls.cpp arch/aarch64_decoder.cpp
    arch/aarch64_decoder_arithmetic.cpp arch/aarch64_decoder_memory.cpp unwind/link_register.cpp
    arch/musl_aarch64.cpp)
else()
  message(FATAL_ERROR "The poolstat command runs on x86-64 and arm64. -DPOOLSTAT_BUILD_TOOL=OFF builds the libraries alone.")
endif()

find_package(ZLIB REQUIRED)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
find_path(POOLSTAT_LIBIBERTY_HEADERS libiberty/demangle.h REQUIRED)
find_library(POOLSTAT_LIBIBERTY iberty REQUIRED)  # It demangles Rust's names.
pkg_check_modules(libunwind REQUIRED IMPORTED_TARGET libunwind-generic)

poolstat_add_layer(capture
  capture.cpp late_names.cpp observation.cpp post_mortem.cpp process_watch.cpp sampler.cpp state_watch.cpp
  surroundings.cpp wait_history.cpp
  arch/system_calls.cpp ${processor_sources}
  code/code.cpp code/emulation.cpp code/exit_conditions.cpp code/expressions.cpp code/known_functions.cpp
  code/live_frames.cpp code/loop_bounds.cpp code/machine.cpp code/paths.cpp code/register_flow.cpp
  elf/core_file.cpp elf/elf_checks.cpp elf/imports.cpp elf/inflated_sections.cpp elf/module.cpp elf/module_files.cpp
  ipc/connections.cpp ipc/descriptors.cpp ipc/file_locks.cpp ipc/open_files.cpp ipc/sockets.cpp ipc/system_tables.cpp
  ipc/written_text.cpp
  memory/memory.cpp
  objects/library_types.cpp objects/object_map.cpp objects/parts.cpp objects/scopes.cpp objects/statics.cpp
  objects/types.cpp objects/values.cpp
  procfs/command_line.cpp procfs/process_tree.cpp
  procfs/access.cpp procfs/files.cpp procfs/proc.cpp procfs/proc_text.cpp procfs/processor_clocks.cpp
  procfs/system_call_filter.cpp procfs/thread_sample.cpp
  procfs/cgroup_text.cpp procfs/pid_file.cpp procfs/process_search.cpp
  records/owner.cpp records/records.cpp records/settled_reading.cpp
  runtimes/go.cpp runtimes/hotspot.cpp runtimes/interpreter_lock.cpp runtimes/jvm.cpp runtimes/node.cpp
  runtimes/python.cpp runtimes/python_code.cpp runtimes/python_frames.cpp runtimes/python_layout.cpp
  runtimes/python_objects.cpp runtimes/python_progress.cpp runtimes/python_tasks.cpp runtimes/python_threads.cpp
  runtimes/runtimes.cpp
  state/choose_threads.cpp state/comparisons.cpp state/loop_reader.cpp state/nearby.cpp state/state_reader.cpp
  state/thread_ties.cpp state/use_index.cpp state/waited_object.cpp
  procfs/freezer.cpp symbols/c_library.cpp unwind/frame_rules.cpp unwind/bare_frames.cpp
  waits/glibc_locks.cpp waits/libc_entry.cpp waits/musl_locks.cpp waits/mutex_owner.cpp
  symbols/demangle.cpp symbols/source_index.cpp symbols/symbols.cpp
  unwind/frame_pointer.cpp unwind/moving_threads.cpp unwind/signed_addresses.cpp unwind/stack_table.cpp
  unwind/thread_stop.cpp unwind/unwind_tables.cpp unwind/unwinder.cpp unwind/walked_stacks.cpp
  waits/call_wait.cpp waits/foreign_libc.cpp waits/futex_wait.cpp waits/live_threads.cpp waits/thread_directory.cpp
  waits/timeouts.cpp)
target_link_libraries(poolstat_capture
  PUBLIC poolstat_model poolstat_reader
  PRIVATE ${processor_libraries} PkgConfig::libdeflate PkgConfig::libdw PkgConfig::libunwind ZLIB::ZLIB Threads::Threads
          ${POOLSTAT_LIBIBERTY})
target_include_directories(poolstat_capture SYSTEM PRIVATE ${POOLSTAT_LIBIBERTY_HEADERS})
# libunwind.so exports _Unwind_* too, and whichever library is loaded first takes over C++ exceptions.
target_link_options(poolstat_capture INTERFACE "SHELL:-Wl,--push-state,--no-as-needed -lgcc_s -Wl,--pop-state")
