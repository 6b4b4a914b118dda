find_path(ASIO_INCLUDE_DIR asio/thread_pool.hpp REQUIRED)
add_library(poolstat_standalone_asio INTERFACE)
target_include_directories(poolstat_standalone_asio SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})
# asio 1.22 does not see that clang has coroutines. These are set for every compiler, so that clang-tidy has them too.
target_compile_definitions(poolstat_standalone_asio INTERFACE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND POOLSTAT_SANITIZE MATCHES thread)
  target_compile_options(poolstat_standalone_asio INTERFACE -Wno-tsan)  # about the fences in asio itself
endif()

add_executable(asio_server asio_server.cpp)
poolstat_configure(asio_server)
target_compile_options(asio_server PRIVATE -O0 -g1)  # asio is slow to optimise
target_link_libraries(asio_server PRIVATE poolstat::service poolstat_standalone_asio)
