find_path(ASIO_INCLUDE_DIR asio/thread_pool.hpp REQUIRED)

add_executable(asio_server asio_server.cpp)
poolstat_configure(asio_server)
target_compile_options(asio_server PRIVATE -O0 -g1)  # asio is slow to optimise
target_include_directories(asio_server SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(asio_server PRIVATE poolstat::service)
