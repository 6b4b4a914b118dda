# The settings that every target of this project is compiled with.
function(poolstat_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)  # it blames callers for what libstdc++ 12 does inside stable_sort
    target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  endif()
  if(POOLSTAT_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(POOLSTAT_SANITIZE)
    # Optimising instrumented code takes far longer than the tests run, but a fuzzer is of no use without it.
    set(level -O0)
    if(POOLSTAT_SANITIZE MATCHES fuzzer)
      set(level -O1)
    endif()
    target_compile_options(${target} PRIVATE -fsanitize=${POOLSTAT_SANITIZE} -fno-sanitize-recover=all -g1 ${level})
    target_link_options(${target} PUBLIC -fsanitize=${POOLSTAT_SANITIZE})
  endif()
endfunction()

# For libraries that users may link into a plug-in. dlclose never unloads a binary that exports either of these:
#   - A "unique" symbol, which GCC makes of each static variable of an inline function or a template.
#   - A copy of an inline member of std::string that libstdc++ has bound to. That happens if the host is not a C++
#     program, so that libstdc++ is loaded together with the plug-in.
function(poolstat_allow_unloading)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -fvisibility-inlines-hidden $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
    endif()
  endforeach()
endfunction()

# A layer that users never include. Its headers are named from lib/, as in "capture/capture.hpp".
function(poolstat_add_layer name)
  if(name MATCHES "^(record|reader)$")  # shared if the libraries are, for one record and one SIGBUS handler
    add_library(poolstat_${name} ${ARGN})
  else()
    add_library(poolstat_${name} STATIC ${ARGN})
  endif()
  poolstat_configure(poolstat_${name})
  target_include_directories(poolstat_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
endfunction()
