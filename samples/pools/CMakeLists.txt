find_path(ASIO_INCLUDE_DIR asio/thread_pool.hpp REQUIRED)
find_package(TBB REQUIRED)

add_executable(asio_pool asio_pool.cpp)
poolstat_configure(asio_pool)
target_include_directories(asio_pool SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(asio_pool PRIVATE poolstat::probes)

add_executable(tbb_pool tbb_pool.cpp)
poolstat_configure(tbb_pool)
target_link_libraries(tbb_pool PRIVATE poolstat::probes TBB::tbb)
