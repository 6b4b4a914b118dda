# Programs for the tests to look at, built in ways that matter to an unwinder.
add_custom_target(poolstat_test_targets)

function(poolstat_add_target name source)
  cmake_parse_arguments(arg BENCH_ONLY "" "COMPILE;LINK" ${ARGN})
  add_executable(target_${name} ${source})
  poolstat_configure(target_${name})
  set_target_properties(target_${name} PROPERTIES OUTPUT_NAME ${name}
                                                  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/targets)
  target_include_directories(target_${name} PRIVATE ${PROJECT_SOURCE_DIR}/samples/hangs)
  target_compile_options(target_${name} PRIVATE -O2 -g ${arg_COMPILE})
  target_link_libraries(target_${name} PRIVATE Threads::Threads ${arg_LINK})
  if(NOT arg_BENCH_ONLY)
    add_dependencies(poolstat_test_targets target_${name})
  endif()
endfunction()

# LLVM's objcopy, which CMake takes with clang, cannot strip a static glibc.
find_program(POOLSTAT_OBJCOPY NAMES ${CMAKE_LIBRARY_ARCHITECTURE}-objcopy objcopy REQUIRED)

# NAME_stripped, with no symbols at all, and its debug file in debug/.
function(poolstat_strip_target name)
  add_custom_command(TARGET target_${name} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory debug
    COMMAND ${POOLSTAT_OBJCOPY} --only-keep-debug --compress-debug-sections ${name} debug/${name}.debug
    COMMAND ${POOLSTAT_OBJCOPY} --strip-all --add-gnu-debuglink=debug/${name}.debug ${name} ${name}_stripped)
endfunction()

poolstat_add_target(awkward awkward.cpp)
poolstat_add_target(closes_descriptors closes_descriptors.cpp LINK poolstat::executor)
poolstat_add_target(coroutine_rounds coroutine_rounds.cpp LINK poolstat::executor)
poolstat_add_target(other_waits other_waits.cpp)
poolstat_add_target(secret_condition secret_condition.cpp)
poolstat_add_target(sensitive sensitive.cpp)
poolstat_add_target(turns_private turns_private.cpp)
poolstat_add_target(waits waits.cpp)
poolstat_add_target(waits_static waits.cpp LINK -static)
poolstat_add_target(deep_stacks deep_stacks.cpp LINK -Wl,--build-id)
poolstat_add_target(deep_stacks_unoptimised deep_stacks.cpp COMPILE -O0)
poolstat_add_target(deep_stacks_frame_pointers deep_stacks.cpp COMPILE -fno-omit-frame-pointer)
set(protect_branches -fcf-protection)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(protect_branches -mbranch-protection=standard)
endif()
poolstat_add_target(deep_stacks_hardened deep_stacks.cpp
                    COMPILE -fno-omit-frame-pointer ${protect_branches} -fstack-clash-protection -fno-plt -gdwarf-4)
poolstat_add_target(deep_stacks_split_dwarf deep_stacks.cpp COMPILE -gsplit-dwarf)
poolstat_add_target(deep_stacks_static deep_stacks.cpp LINK -static)
poolstat_add_target(deep_stacks_no_id deep_stacks.cpp LINK -Wl,--build-id=none)
# A cached object would name the .dwo file of another build folder.
set_target_properties(target_deep_stacks_split_dwarf PROPERTIES CXX_COMPILER_LAUNCHER "")
foreach(name deep_stacks deep_stacks_no_id waits_static)
  poolstat_strip_target(${name})
endforeach()

if(POOLSTAT_TEST_ALL)
  find_program(POOLSTAT_CLANG NAMES clang++-19 clang++ REQUIRED)
  foreach(level 0 2)
    add_custom_command(OUTPUT deep_stacks_clang_${level} DEPENDS deep_stacks.cpp
      COMMAND ${POOLSTAT_CLANG} -std=c++20 -O${level} -g -pthread -I${PROJECT_SOURCE_DIR}/samples/hangs
              ${CMAKE_CURRENT_SOURCE_DIR}/deep_stacks.cpp -o deep_stacks_clang_${level})
  endforeach()

  # The samples whose own state is read, as SAMPLE_COMPILER_LEVEL.
  if(NOT EXISTS "${POOLSTAT_LIBCXX}/include/c++/v1/mutex")
    message(FATAL_ERROR "POOLSTAT_TEST_ALL needs POOLSTAT_LIBCXX. ./dev test --all fetches one.")
  endif()
  find_program(POOLSTAT_GCC g++ REQUIRED)
  set(compile_gcc ${POOLSTAT_GCC})
  set(compile_clang ${POOLSTAT_CLANG})
  set(compile_libcxx ${POOLSTAT_CLANG} -nostdinc++ -isystem ${POOLSTAT_LIBCXX}/include/c++/v1 -fexperimental-library)
  set(link_libcxx -w -stdlib=libc++ -L${POOLSTAT_LIBCXX}/lib -Wl,-rpath,${POOLSTAT_LIBCXX}/lib)
  foreach(sample condition_stays_false missed_wakeup named_objects slow_or_stuck)
    set(source ${PROJECT_SOURCE_DIR}/samples/hangs/${sample}.cpp)
    foreach(build gcc_0 gcc_3 clang_0 clang_2 libcxx_2)
      string(REGEX MATCH "(.*)_(.)" whole ${build})
      set(compile ${compile_${CMAKE_MATCH_1}} -std=c++20 -O${CMAKE_MATCH_2} -g -pthread)
      add_custom_command(OUTPUT ${sample}_${build} DEPENDS ${source}
        COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${compile} -c ${source} -o ${sample}_${build}.o
        COMMAND ${compile} ${sample}_${build}.o -o ${sample}_${build} ${link_${CMAKE_MATCH_1}})
      list(APPEND other_samples ${sample}_${build})
    endforeach()
  endforeach()

  add_custom_command(OUTPUT other_waits_libcxx DEPENDS other_waits.cpp
    COMMAND ${compile_libcxx} -std=c++20 -O2 -g -pthread -I${PROJECT_SOURCE_DIR}/samples/hangs
            ${CMAKE_CURRENT_SOURCE_DIR}/other_waits.cpp -o other_waits_libcxx ${link_libcxx})
  list(APPEND other_samples other_waits_libcxx)

  find_program(POOLSTAT_MUSL musl-gcc REQUIRED)
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_command(OUTPUT musl musl_static musl_stripped i386 DEPENDS musl.c i386.c
    COMMAND ${POOLSTAT_MUSL} -O2 -g ${here}/musl.c -o musl
    COMMAND ${POOLSTAT_MUSL} -O2 -g -static ${here}/musl.c -o musl_static
    COMMAND ${POOLSTAT_MUSL} -O2 -s -static ${here}/musl.c -o musl_stripped
    COMMAND ${POOLSTAT_CLANG} -xc -m32 -O2 -static -nostdlib -fno-pie ${here}/i386.c -o i386)
  add_custom_target(target_other_builds DEPENDS deep_stacks_clang_0 deep_stacks_clang_2 musl ${other_samples})
  add_dependencies(poolstat_test_targets target_other_builds)
endif()
