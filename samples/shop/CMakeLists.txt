add_executable(shop shop.cpp)
poolstat_configure(shop)
target_link_libraries(shop PRIVATE poolstat::service poolstat::durable poolstat_httplib)
