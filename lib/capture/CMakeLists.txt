if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(FATAL_ERROR "The poolstat command runs on x86-64 only. -DPOOLSTAT_BUILD_TOOL=OFF builds the libraries alone.")
endif()

find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(libunwind REQUIRED IMPORTED_TARGET libunwind-generic)

poolstat_add_layer(capture
  access.cpp call_wait.cpp capture.cpp core_file.cpp demangle.cpp descriptors.cpp file_locks.cpp files.cpp
  foreign_libc.cpp frame_pointer.cpp futex_wait.cpp late_names.cpp live_threads.cpp look.cpp memory.cpp module.cpp
  module_files.cpp moving_threads.cpp observation.cpp open_files.cpp post_mortem.cpp proc.cpp proc_text.cpp
  processor_clocks.cpp records.cpp related_processes.cpp sockets.cpp source_index.cpp stack_table.cpp symbols.cpp
  thread_directory.cpp thread_sample.cpp thread_stop.cpp timeouts.cpp unwind_tables.cpp unwinder.cpp walked_stacks.cpp
  x86_64.cpp)
target_link_libraries(poolstat_capture
  PUBLIC poolstat_model poolstat_record
  PRIVATE PkgConfig::libdw PkgConfig::libunwind ZLIB::ZLIB Threads::Threads)
# libunwind.so exports _Unwind_* too, and whichever library is loaded first takes over C++ exceptions.
target_link_options(poolstat_capture INTERFACE "SHELL:-Wl,--push-state,--no-as-needed -lgcc_s -Wl,--pop-state")
