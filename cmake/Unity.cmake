# Most of the compiler's time goes into parsing the standard headers and instantiating the same templates for each
# file. A unity build does that once for many files. .ci/tidy still compiles each file on its own.

# Compiles the whole target as one translation unit.
function(poolstat_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes each file for a header, in which a member's type should not come from an anonymous namespace.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

set(inside record executor probes metrics service durable)
set(outside model calls capture diagnose render tool)
foreach(name IN LISTS inside outside)
  set(target poolstat_${name})
  if(TARGET ${target} AND POOLSTAT_QUICK_BUILD)
    poolstat_compile_as_one(${target})
    target_compile_options(${target} PRIVATE -O0 -g0 -Wno-shadow)  # one folder's constants hide another's variables
  endif()
endforeach()
