# The project of docs/shut-down-well.md, which copies this folder into the root of poolstat's sources.
cmake_minimum_required(VERSION 3.22)
project(thumbnails CXX)

add_subdirectory(.. poolstat)

add_executable(thumbnails thumbnails.cpp)
target_link_libraries(thumbnails PRIVATE poolstat::service)
