cmake_minimum_required(VERSION 3.22)
project(poolstat VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Says why a Linux process will not stop, and what work is at risk")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(POOLSTAT_BUILD_TOOL "Build the poolstat command" ${PROJECT_IS_TOP_LEVEL})
option(POOLSTAT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(POOLSTAT_TEST_ALL "Build the tests that need servers, other runtimes and other libraries too" OFF)
option(POOLSTAT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(POOLSTAT_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as thread or address,undefined")
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and the samples" ON)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
find_package(Threads REQUIRED)

# Inside the watched process.
add_subdirectory(lib/record)
add_subdirectory(lib/executor)
add_subdirectory(probes)
if(POOLSTAT_BUILD_BENCHMARKS)
  add_subdirectory(bench/executor)
endif()

# Outside it.
if(POOLSTAT_BUILD_TOOL)
  add_subdirectory(lib/model)
  add_subdirectory(lib/capture)
  add_subdirectory(lib/diagnose)
  add_subdirectory(lib/render)
  add_subdirectory(tools/poolstat)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  if(POOLSTAT_BUILD_TOOL)
    add_subdirectory(samples/hangs)
  endif()
  add_subdirectory(tests)
  if(POOLSTAT_BUILD_TOOL AND POOLSTAT_BUILD_BENCHMARKS)
    add_subdirectory(bench/capture)
  endif()
endif()

include(cmake/Install.cmake)
