# Most of the compiler's time goes into parsing the standard headers and instantiating the same templates for each
# file. A unity build does that once for many files. .ci/tidy still compiles each file on its own.

function(poolstat_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# A unit for each subfolder costs a little more than one for all, but a change to one file compiles far less.
function(poolstat_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(home ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${home})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

set(inside record reader executor probes metrics service durable)
set(outside model calls capture diagnose render tool serve)
foreach(name IN LISTS inside outside)
  set(target poolstat_${name})
  if(NOT TARGET ${target})
    continue()
  endif()
  # GCC takes each file for a header, in which a member's type should not come from an anonymous namespace.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

  if(POOLSTAT_QUICK_BUILD)
    poolstat_compile_as_one(${target})
    target_compile_options(${target} PRIVATE -O0 -g0 -Wno-shadow)  # one folder's constants hide another's variables
  elseif(CMAKE_UNITY_BUILD OR name STREQUAL "executor")  # so that the path of a task is inlined across the parts
    poolstat_compile_as_one(${target})
  elseif(POOLSTAT_UNITY_BUILD)
    poolstat_compile_by_folder(${target})
  endif()

  # Lines and functions are enough for a stack of the command. The libraries keep their types and variables, because
  # the command reads those, but skip the slowest pass that tracks them.
  if(name IN_LIST outside AND NOT POOLSTAT_QUICK_BUILD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:RelWithDebInfo>:-g1>)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE $<$<CONFIG:RelWithDebInfo>:-fno-var-tracking-assignments>)
  endif()
endforeach()
