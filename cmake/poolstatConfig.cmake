include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/poolstatTargets.cmake)

# poolstat::durable is there if it was built and SQLite is installed. No other target needs either.
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/poolstatDurableTargets.cmake)
  find_package(SQLite3 3.35 QUIET)
  if(SQLite3_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/poolstatDurableTargets.cmake)
  endif()
endif()
