# asio is slow to compile, so each kind of it gets one translation unit.
add_subdirectory(${PROJECT_SOURCE_DIR}/samples/asio_server ${PROJECT_BINARY_DIR}/samples/asio_server)
find_path(BOOST_ASIO_INCLUDE_DIR boost/asio/cancellation_signal.hpp REQUIRED)

poolstat_add_test(asio LABEL all LINK poolstat_test_in_process poolstat_standalone_asio
  SOURCES asio/standalone_test.cpp asio/boost_test.cpp asio/server_test.cpp)
target_include_directories(asio_test SYSTEM PRIVATE ${BOOST_ASIO_INCLUDE_DIR})
set_property(SOURCE asio/server_test.cpp PROPERTY COMPILE_DEFINITIONS ASIO_SERVER="$<TARGET_FILE:asio_server>")
add_dependencies(asio_test asio_server)
