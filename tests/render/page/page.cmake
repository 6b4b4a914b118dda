# The tests of the page that --html writes. All that need a browser share one, so they are one test here.
find_program(POOLSTAT_PYTHON3 python3 PATHS /usr/bin REQUIRED)

add_executable(page_scenes ${CMAKE_CURRENT_LIST_DIR}/scenes.cpp)
poolstat_configure(page_scenes)
target_compile_options(page_scenes PRIVATE -O0 -g1)
target_include_directories(page_scenes PRIVATE ${PROJECT_SOURCE_DIR}/samples/hangs)
target_link_libraries(page_scenes PRIVATE poolstat::service poolstat::probes Threads::Threads)

function(poolstat_add_page_test name script)
  add_test(NAME "page: ${name}" COMMAND ${POOLSTAT_PYTHON3} -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script})
  set_tests_properties("page: ${name}"
    PROPERTIES ENVIRONMENT POOLSTAT_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 900 LABELS all COST 60)
endfunction()
poolstat_add_page_test("in a browser" browser_test.py)
poolstat_add_page_test("it has every fact of the text report" facts_test.py)
