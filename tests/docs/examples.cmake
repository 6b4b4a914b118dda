# Compiles each C++ example in the manual, as the body of a function. An error names the page and the line.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(examples ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
add_custom_command(OUTPUT ${examples} DEPENDS ${pages} ${CMAKE_CURRENT_LIST_DIR}/examples.awk
  COMMAND awk -v out=${examples} -f ${CMAKE_CURRENT_LIST_DIR}/examples.awk ${pages} VERBATIM)

add_library(poolstat_doc_examples OBJECT ${examples})
poolstat_configure(poolstat_doc_examples)
target_compile_options(poolstat_doc_examples PRIVATE -O0 -g0 -Wno-shadow -Wno-unused)
target_include_directories(poolstat_doc_examples PRIVATE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(poolstat_doc_examples PRIVATE
  poolstat::probes poolstat::service poolstat::durable poolstat_httplib poolstat_standalone_asio)
