find_package(Catch2 REQUIRED)
include(Catch)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(poolstat_test_main STATIC support/main.cpp)
  poolstat_configure(poolstat_test_main)
  target_compile_options(poolstat_test_main PRIVATE -O0 -g0 -fno-sanitize=all)
  target_link_libraries(poolstat_test_main PUBLIC Catch2::Catch2)
else()
  add_library(poolstat_test_main INTERFACE)
  target_link_libraries(poolstat_test_main INTERFACE Catch2::Catch2WithMain)
endif()

# poolstat_add_test(name SOURCES ... LINK ... [LABEL all] [COST n]). Every test case runs in a process of its own, with
# a time-out. The label "all" marks those that need a server or another runtime: only ./dev test --all runs them. Tests
# with a high cost start first, so that no long one is left to run alone at the end.
function(poolstat_add_test name)
  cmake_parse_arguments(arg "" "LABEL;COST" "SOURCES;LINK" ${ARGN})
  if(NOT arg_LABEL)
    set(arg_LABEL light)
  endif()
  if(NOT arg_COST)
    set(arg_COST 0)
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  poolstat_configure(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0 -g1)  # a third of the compile time
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE poolstat_test_main ${arg_LINK})
  # Only a backstop, for each wait in a test has a limit of its own. Some tests need 20 s of a processor, and on a
  # crowded machine get a fifteenth of one.
  if(NOT CMAKE_CROSSCOMPILING)  # Finding the tests runs the program.
    catch_discover_tests(${name}_test TEST_PREFIX "${name}: "
      PROPERTIES TIMEOUT 900 LABELS ${arg_LABEL} COST ${arg_COST})
  endif()
endfunction()

# The cases of NAME_test with the tag [.long], which repeat a shorter test many more times. ./dev test --long runs them.
function(poolstat_add_long_tests name)
  if(POOLSTAT_TEST_ALL)
    add_test(NAME "${name}: the long runs" COMMAND ${name}_test [long])
    set_tests_properties("${name}: the long runs" PROPERTIES TIMEOUT 1800 LABELS long)
  endif()
endfunction()

add_library(poolstat_test_child STATIC support/child.cpp support/made_up.cpp)
poolstat_configure(poolstat_test_child)
target_include_directories(poolstat_test_child PUBLIC .)

# Inside the watched process.
add_library(poolstat_test_in_process STATIC support/in_process.cpp)
poolstat_configure(poolstat_test_in_process)
target_compile_options(poolstat_test_in_process PRIVATE -O0 -g1)
target_link_libraries(poolstat_test_in_process PUBLIC poolstat::executor poolstat_reader poolstat_test_child)

add_executable(record_place record/record_place.cpp)
poolstat_configure(record_place)
target_link_libraries(record_place PRIVATE poolstat_record)
poolstat_add_test(record LINK poolstat_test_in_process
  SOURCES record/confined_test.cpp record/copy_test.cpp record/history_test.cpp record/record_test.cpp
          record/await_folding_test.cpp)
add_dependencies(record_test record_place)
set_source_files_properties(record/confined_test.cpp PROPERTIES
  COMPILE_DEFINITIONS RECORD_PLACE="$<TARGET_FILE:record_place>")
poolstat_add_test(executor LINK poolstat_test_in_process
  SOURCES executor/admission_test.cpp executor/cancellation_test.cpp executor/load_test.cpp executor/shutdown_test.cpp
          executor/size_test.cpp executor/task_test.cpp executor/timer_test.cpp
          executor/batch_test.cpp executor/coroutine_test.cpp executor/detail_test.cpp executor/scheduling_test.cpp
          executor/any_order_test.cpp executor/async_test.cpp executor/context_test.cpp executor/continuation_test.cpp
          executor/group_test.cpp executor/random_schedule_test.cpp executor/serial_queue_test.cpp)
if(POOLSTAT_SANITIZE)
  target_compile_definitions(poolstat_test_in_process PUBLIC POOLSTAT_SANITIZED)
else()  # a sanitizer needs operator new for itself
  target_sources(executor_test PRIVATE support/allocations.cpp)
  include(record/ordering/ordering.cmake)
  poolstat_add_test(faults COST 60 LINK poolstat_test_in_process poolstat::probes poolstat::service
    SOURCES faults/async_memory_test.cpp faults/memory_test.cpp faults/resources_test.cpp faults/service_test.cpp support/allocations.cpp)
  if(POOLSTAT_BUILD_DURABLE)
    target_sources(faults_test PRIVATE faults/jobs_test.cpp)
    target_link_libraries(faults_test PRIVATE poolstat::durable)
  endif()
endif()
include(package/guest.cmake)
poolstat_add_test(probes SOURCES probes/probes_test.cpp LINK poolstat_test_in_process poolstat::probes)
include(service/lifecycle.cmake)

if(POOLSTAT_TEST_ALL)
  include(asio/asio.cmake)
  add_subdirectory(${PROJECT_SOURCE_DIR}/samples/pools ${PROJECT_BINARY_DIR}/samples/pools)
  poolstat_add_test(pool_samples SOURCES probes/pool_samples_test.cpp LINK poolstat_test_in_process LABEL all)
  add_dependencies(pool_samples_test asio_pool tbb_pool)
  target_compile_definitions(pool_samples_test PRIVATE
    ASIO_POOL="$<TARGET_FILE:asio_pool>" TBB_POOL="$<TARGET_FILE:tbb_pool>")
endif()

# Outside it.
if(POOLSTAT_BUILD_TOOL)
  include(outside.cmake)
  add_subdirectory(fuzz)
endif()

include(monitoring/monitoring.cmake)
if(POOLSTAT_TEST_ALL AND POOLSTAT_BUILD_TOOL AND POOLSTAT_BUILD_DURABLE)
  include(docs/examples.cmake)
endif()
