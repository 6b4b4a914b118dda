# The tests of the outside layers, which run the real tool against real processes.
set(POOLSTAT_NEWER_GLIBC "" CACHE PATH "A folder with ld-linux-x86-64.so.2 and libc.so.6 of glibc 2.39 or later")
set(POOLSTAT_LIBCXX "" CACHE PATH "A folder with the include and lib folders of libc++")

add_subdirectory(targets)

add_library(poolstat_test_tool STATIC
  capture/known_waits.cpp support/expected_hang.cpp support/tool.cpp tool/catalogue.cpp tool/catalogue_checks.cpp)
poolstat_configure(poolstat_test_tool)
target_compile_options(poolstat_test_tool PRIVATE -O0 -g1)
set_property(SOURCE support/tool.cpp PROPERTY COMPILE_DEFINITIONS
  BUILD_DIR="${PROJECT_BINARY_DIR}" SOURCE_DIR="${PROJECT_SOURCE_DIR}" NEWER_GLIBC_DIR="${POOLSTAT_NEWER_GLIBC}")
target_link_libraries(poolstat_test_tool PUBLIC poolstat_test_child poolstat_test_main poolstat_render ${CMAKE_DL_LIBS})
set(under_test ordered_shutdown poolstat_tool poolstat_hangs poolstat_test_targets)

find_package(nlohmann_json REQUIRED)
find_path(POOLSTAT_VALIJSON valijson/validator.hpp REQUIRED)

poolstat_add_test(capture COST 40 LINK poolstat_test_tool poolstat_capture
  SOURCES capture/harm_test.cpp capture/program_state_test.cpp capture/stacks_test.cpp capture/titles_test.cpp
          capture/waits_test.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(capture_test PRIVATE capture/aarch64_decoder_test.cpp)
endif()
poolstat_add_test(diagnose LINK poolstat_calls poolstat_diagnose
  SOURCES diagnose/awaits_test.cpp diagnose/graph_test.cpp diagnose/language_calls_test.cpp diagnose/library_calls_test.cpp
          diagnose/progress_test.cpp diagnose/rules_test.cpp)
poolstat_add_test(render LINK poolstat_test_tool nlohmann_json::nlohmann_json
  SOURCES render/schema_test.cpp render/views_test.cpp)
target_include_directories(render_test SYSTEM PRIVATE ${POOLSTAT_VALIJSON})
poolstat_add_test(tool COST 80 LINK poolstat_test_tool nlohmann_json::nlohmann_json
  SOURCES tool/commands_test.cpp tool/ending_test.cpp tool/post_mortem_test.cpp tool/snapshot_test.cpp
          tool/suspended_test.cpp tool/ci_test.cpp tool/failed_reads_test.cpp tool/targets_test.cpp
          tool/instrumented_test.cpp tool/released_test.cpp tool/unmodified_test.cpp tool/untrusted_test.cpp)
poolstat_add_test(catalogue COST 40 SOURCES tool/catalogue_test.cpp LINK poolstat_test_tool)
poolstat_add_long_tests(capture)
poolstat_add_long_tests(tool)
poolstat_add_test(libcs LINK poolstat_test_tool SOURCES capture/hidden_waits_test.cpp systems/samples_test.cpp)
add_dependencies(libcs_test poolstat_tool target_other_waits)
foreach(test capture catalogue render tool)
  add_dependencies(${test}_test ${under_test})
endforeach()
if(TARGET poolstat_serve)
  add_dependencies(tool_test poolstat_serve)
endif()

# One test for each program that matches the patterns, named "PREFIX: PROGRAM".
function(poolstat_add_sample_tests prefix label)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_test(NAME "${prefix}: ${name}" COMMAND catalogue_test [sample])
    set_tests_properties("${prefix}: ${name}"
      PROPERTIES ENVIRONMENT POOLSTAT_SAMPLE=${source} TIMEOUT 900 LABELS ${label} COST 50)
  endforeach()
endfunction()
poolstat_add_sample_tests(sample light ${PROJECT_SOURCE_DIR}/samples/hangs/*.cpp)

add_library(poolstat_test_corpus STATIC corpus/rewrite.cpp)
poolstat_configure(poolstat_test_corpus)
target_compile_options(poolstat_test_corpus PRIVATE -O1 -g1)  # it parses every snapshot several times
target_link_libraries(poolstat_test_corpus
  PUBLIC poolstat_test_tool poolstat_diagnose PRIVATE nlohmann_json::nlohmann_json)
poolstat_add_test(corpus SOURCES corpus/corpus_test.cpp LINK poolstat_test_corpus)

include(package/package.cmake)
include(docs/manual.cmake)

if(POOLSTAT_TEST_ALL)
  if(NOT EXISTS "${POOLSTAT_NEWER_GLIBC}/libc.so.6")
    message(FATAL_ERROR "POOLSTAT_TEST_ALL needs POOLSTAT_NEWER_GLIBC. ./dev test --all fetches one.")
  endif()
  file(GLOB postgresql_folders /usr/lib/postgresql/*/bin)
  find_path(POOLSTAT_POSTGRESQL_PROGRAMS initdb HINTS ${postgresql_folders} PATH_SUFFIXES bin REQUIRED)
  find_program(POOLSTAT_NGINX nginx PATHS /usr/sbin REQUIRED)

  add_subdirectory(libraries)
  poolstat_add_sample_tests(library all libraries/*.cpp libraries/*.rs)
  poolstat_add_test(world LABEL all COST 70 LINK poolstat_test_tool
    SOURCES capture/cores_test.cpp capture/other_systems_test.cpp capture/surroundings_test.cpp
            capture/compilers_test.cpp runtimes/python_test.cpp servers/scenes_test.cpp servers/servers_test.cpp)
  include(render/page/page.cmake)
  include(runtimes/runtimes.cmake)
  file(GLOB scenes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} servers/scenes/*.sh)
  foreach(scene IN LISTS scenes)
    cmake_path(GET scene STEM name)
    poolstat_add_world_test("scene: ${name}" scene POOLSTAT_SCENE=${scene})
  endforeach()
  add_executable(corpus_recorder corpus/recorder.cpp)
  poolstat_configure(corpus_recorder)
  target_compile_options(corpus_recorder PRIVATE -O0 -g1)
  target_link_libraries(corpus_recorder PRIVATE poolstat_test_corpus)
  set_source_files_properties(corpus/recorder.cpp servers/servers_test.cpp PROPERTIES
    COMPILE_DEFINITIONS "POSTGRESQL_DIR=\"${POOLSTAT_POSTGRESQL_PROGRAMS}\";NGINX=\"${POOLSTAT_NGINX}\"")
  add_dependencies(world_test ${under_test})
  add_dependencies(corpus_recorder ${under_test})
endif()
