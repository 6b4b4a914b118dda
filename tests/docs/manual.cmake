find_program(POOLSTAT_PYTHON python3 REQUIRED)

function(poolstat_add_manual_test name label script)
  add_test(NAME "manual: ${name}" COMMAND ${POOLSTAT_PYTHON} ${PROJECT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties("manual: ${name}" PROPERTIES TIMEOUT 900 LABELS ${label})
endfunction()

poolstat_add_manual_test("the example verdicts are today's" light scripts/verdicts.py $<TARGET_FILE:poolstat_tool> --check)
poolstat_add_manual_test("every link leads somewhere" light tests/docs/links.py)

if(POOLSTAT_TEST_ALL)
  foreach(page process-will-not-exit shut-down-well)
    poolstat_add_manual_test("${page} can be followed" all tests/docs/walk_through.py
      ${PROJECT_SOURCE_DIR}/docs/${page}.md $<TARGET_FILE:poolstat_tool> ${CMAKE_CURRENT_BINARY_DIR}/${page})
    set_property(TEST "manual: ${page} can be followed"
      PROPERTY ENVIRONMENT CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
  endforeach()
endif()

# The walk-throughs build these in their own way. This is for the compiler's warnings, and for clang-tidy.
add_library(poolstat_tutorials OBJECT
  ${PROJECT_SOURCE_DIR}/samples/tutorial/thumbnails.cpp ${PROJECT_SOURCE_DIR}/samples/tutorial/uploader.cpp)
poolstat_configure(poolstat_tutorials)
target_link_libraries(poolstat_tutorials PRIVATE poolstat::service)
