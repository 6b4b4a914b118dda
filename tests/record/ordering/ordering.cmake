# The record's own sources under a model of weak memory. hooks.hpp says why they are compiled as if for a sanitizer.
get_target_property(sources poolstat_record SOURCES)
get_target_property(reader_sources poolstat_reader SOURCES)
list(APPEND sources ${reader_sources})
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/lib/record/ REGEX "^[^/]")
add_library(poolstat_record_hooked STATIC ${sources})
poolstat_configure(poolstat_record_hooked)
poolstat_compile_as_one(poolstat_record_hooked)
set_target_properties(poolstat_record_hooked PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(poolstat_record_hooked PRIVATE -fsanitize=thread -O0 -g0 -Wno-shadow)
target_include_directories(poolstat_record_hooked PUBLIC
  ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/lib/executor/include)
target_link_libraries(poolstat_record_hooked PUBLIC Threads::Threads)

poolstat_add_test(ordering LINK poolstat_record_hooked
  SOURCES record/ordering/hooks.cpp record/ordering/memory_model.cpp record/ordering/script.cpp
          record/ordering/ordering_test.cpp)
target_link_options(ordering_test PRIVATE LINKER:--wrap=mmap,--wrap=munmap)
set_source_files_properties(record/ordering/ordering_test.cpp PROPERTIES COMPILE_OPTIONS -fsanitize=thread)
set_source_files_properties(record/ordering/hooks.cpp record/ordering/memory_model.cpp PROPERTIES COMPILE_OPTIONS -O2)
