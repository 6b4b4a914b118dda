add_library(bench_filler OBJECT filler.cpp)
poolstat_configure(bench_filler)
target_compile_options(bench_filler PRIVATE -O2 -g)
target_compile_options(bench_filler PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # inside <regex>

poolstat_add_target(stopwatch stopwatch.cpp BENCH_ONLY)
poolstat_add_target(deep_stacks_large ${PROJECT_SOURCE_DIR}/tests/targets/deep_stacks.cpp BENCH_ONLY)
string(REPEAT " $<TARGET_OBJECTS:bench_filler>" 80 copies)
target_link_options(target_deep_stacks_large PRIVATE "SHELL:${copies}")
add_dependencies(target_deep_stacks_large bench_filler)

add_executable(capture_bench capture_bench.cpp)
poolstat_configure(capture_bench)
target_link_libraries(capture_bench PRIVATE poolstat_test_child)
target_compile_definitions(capture_bench PRIVATE
  TOOL="$<TARGET_FILE:poolstat_tool>" TARGET="$<TARGET_FILE:target_deep_stacks>"
  LARGE_TARGET="$<TARGET_FILE:target_deep_stacks_large>" STOPWATCH="$<TARGET_FILE:target_stopwatch>")
add_dependencies(capture_bench poolstat_tool target_deep_stacks target_deep_stacks_large target_stopwatch)
