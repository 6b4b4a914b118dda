set(POOLSTAT_EXECUTOR_PEERS "" CACHE PATH "The prefix that has Taskflow and folly, which ./dev bench installs")
find_path(ASIO_INCLUDE_DIR asio/thread_pool.hpp REQUIRED)
find_package(TBB REQUIRED)

add_executable(executor_bench async.cpp costs.cpp main.cpp memory.cpp table.cpp throughput.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/allocations.cpp)
poolstat_configure(executor_bench)
target_include_directories(executor_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(executor_bench SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
# asio 1.22 does not see that clang, and so clang-tidy, has coroutines.
target_compile_definitions(executor_bench PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
target_link_libraries(executor_bench PRIVATE poolstat::probes poolstat_record TBB::tbb)

# Their CMake packages would bring that prefix's fmt into the rest of the build. folly needs that prefix's libstdc++.
if(POOLSTAT_EXECUTOR_PEERS)
  set(libraries libfolly.so libglog.so libfmt.so libstdc++.so)
  list(TRANSFORM libraries PREPEND ${POOLSTAT_EXECUTOR_PEERS}/lib/)
  target_compile_definitions(executor_bench PRIVATE HAS_TASKFLOW HAS_FOLLY GLOG_USE_GLOG_EXPORT)
  target_include_directories(executor_bench SYSTEM PRIVATE ${POOLSTAT_EXECUTOR_PEERS}/include)
  target_link_libraries(executor_bench PRIVATE ${libraries})
endif()

# The count of shared cache lines links a second build of the libraries, which only ./dev bench makes.
add_library(sharing_bench_files OBJECT sharing.cpp store_counts.cpp)
poolstat_configure(sharing_bench_files)
target_compile_options(sharing_bench_files PRIVATE -O1 -g0)
target_link_libraries(sharing_bench_files PRIVATE poolstat::executor)

add_library(counted_executor OBJECT EXCLUDE_FROM_ALL sharing.cpp)
foreach(library poolstat_executor poolstat_record)
  get_target_property(sources ${library} SOURCES)
  get_target_property(folder ${library} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  target_sources(counted_executor PRIVATE ${sources})
endforeach()
poolstat_configure(counted_executor)
set_target_properties(counted_executor PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(counted_executor PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/lib/executor/include)
target_compile_options(counted_executor PRIVATE -O1 -g0 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0)

add_executable(sharing_bench EXCLUDE_FROM_ALL store_counts.cpp)
poolstat_configure(sharing_bench)
set_target_properties(sharing_bench PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(sharing_bench PRIVATE counted_executor Threads::Threads)
target_link_options(sharing_bench PRIVATE LINKER:--wrap=pthread_mutex_lock)
