# A user's project. It gets poolstat from a git repository, from a folder, or else from an installation.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(POOLSTAT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(poolstat GIT_REPOSITORY ${POOLSTAT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(poolstat)
elseif(POOLSTAT_FOLDER)
  add_subdirectory(${POOLSTAT_FOLDER} poolstat)
else()
  find_package(poolstat REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE poolstat::executor poolstat::probes)

# The host knows nothing of poolstat.
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE poolstat::executor)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})

if(WITH_SERVICE)
  add_executable(service service.cpp)
  target_link_libraries(service PRIVATE poolstat::service poolstat::durable)
endif()
