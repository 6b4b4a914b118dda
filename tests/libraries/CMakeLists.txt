# Programs that hang through real libraries.
find_package(PkgConfig REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(absl REQUIRED)
find_package(OpenMP REQUIRED)
find_package(spdlog REQUIRED)
find_package(TBB REQUIRED)
find_program(POOLSTAT_RUSTC rustc REQUIRED)

poolstat_add_target(library_abseil abseil.cpp LINK absl::synchronization)
poolstat_add_target(library_asio asio.cpp)
poolstat_add_target(library_glib glib.cpp LINK PkgConfig::glib)
poolstat_add_target(library_httplib httplib.cpp LINK PkgConfig::httplib)
poolstat_add_target(library_openmp openmp.cpp LINK OpenMP::OpenMP_CXX)
poolstat_add_target(library_spdlog spdlog.cpp LINK spdlog::spdlog)
poolstat_add_target(library_tbb tbb.cpp LINK TBB::tbb)

set(rust_program ${PROJECT_BINARY_DIR}/tests/targets/library_rust)
add_custom_command(OUTPUT ${rust_program} DEPENDS rust.rs
  COMMAND ${POOLSTAT_RUSTC} -O -g ${CMAKE_CURRENT_SOURCE_DIR}/rust.rs -o ${rust_program})
add_custom_target(target_library_rust DEPENDS ${rust_program})
add_dependencies(poolstat_test_targets target_library_rust)
