add_executable(durable_worker worker.cpp)
poolstat_configure(durable_worker)
target_compile_options(durable_worker PRIVATE -O0 -g1)
target_link_libraries(durable_worker PRIVATE poolstat::durable)

# The tests of enqueue_in open connections of their own.
find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)
add_executable(durable_shop_worker shop_worker.cpp)
poolstat_configure(durable_shop_worker)
target_compile_options(durable_shop_worker PRIVATE -O0 -g1)
target_include_directories(durable_shop_worker PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(durable_shop_worker PRIVATE poolstat::durable SQLite::SQLite3 PostgreSQL::PostgreSQL)

# The suite that both stores must pass.
add_library(durable_suite OBJECT
  clock_test.cpp coroutine_test.cpp enqueue_test.cpp fixture.cpp handler_test.cpp kill_test.cpp locked_store_test.cpp
  metrics_test.cpp overflow_test.cpp queue_test.cpp released_test.cpp store_test.cpp)
poolstat_configure(durable_suite)
target_compile_options(durable_suite PRIVATE -O0 -g1)
target_include_directories(durable_suite PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(durable_suite PUBLIC
  poolstat::durable poolstat::service poolstat_test_child poolstat_test_main SQLite::SQLite3 PostgreSQL::PostgreSQL)
target_compile_definitions(durable_suite PRIVATE WORKER="$<TARGET_FILE:durable_worker>")
set_property(SOURCE released_test.cpp PROPERTY COMPILE_DEFINITIONS FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
set_property(SOURCE kill_test.cpp PROPERTY COMPILE_DEFINITIONS SHOP_WORKER="$<TARGET_FILE:durable_shop_worker>")
set(under_test durable_worker durable_shop_worker)
if(POOLSTAT_BUILD_TOOL)
  find_package(nlohmann_json REQUIRED)
  target_sources(durable_suite PRIVATE command_test.cpp)
  target_link_libraries(durable_suite PRIVATE nlohmann_json::nlohmann_json)
  target_compile_definitions(durable_suite PRIVATE TOOL="$<TARGET_FILE:poolstat_tool>")
  list(APPEND under_test poolstat_tool)
endif()

poolstat_add_test(sqlite SOURCES sqlite_sharing_test.cpp sqlite_test.cpp LINK durable_suite)
target_compile_definitions(sqlite_test PRIVATE RECEIPTS="$<TARGET_FILE:receipts>")
add_dependencies(sqlite_test receipts ${under_test})
poolstat_add_long_tests(sqlite)

option(POOLSTAT_TEST_POSTGRESQL "Run the job store's tests on a private PostgreSQL server too" OFF)
if(POOLSTAT_TEST_POSTGRESQL OR POOLSTAT_BUILD_BENCHMARKS)
  file(GLOB postgresql_folders /usr/lib/postgresql/*/bin)
  find_path(POOLSTAT_POSTGRESQL_PROGRAMS initdb HINTS ${postgresql_folders} PATH_SUFFIXES bin REQUIRED)
  add_library(poolstat_test_postgres STATIC postgres_server.cpp)
  poolstat_configure(poolstat_test_postgres)
  target_compile_definitions(poolstat_test_postgres PRIVATE
    POSTGRESQL_DIR="${POOLSTAT_POSTGRESQL_PROGRAMS}" BUILD_DIR="${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(poolstat_test_postgres PUBLIC poolstat_test_child)
endif()

if(POOLSTAT_TEST_POSTGRESQL)
  find_program(POOLSTAT_PGBOUNCER pgbouncer PATHS /usr/sbin REQUIRED)
  poolstat_add_test(postgres SOURCES postgres_sharing_test.cpp postgres_test.cpp
    LINK durable_suite poolstat_test_postgres)
  set_property(SOURCE postgres_sharing_test.cpp PROPERTY COMPILE_DEFINITIONS PGBOUNCER="${POOLSTAT_PGBOUNCER}")
  add_dependencies(postgres_test ${under_test})
  poolstat_add_long_tests(postgres)
endif()

if(POOLSTAT_TEST_ALL)
  # Not the one on the PATH, which is a wrapper that runs the system's own node.
  find_program(POOLSTAT_RABBITMQ_SERVER rabbitmq-server PATHS /usr/lib/rabbitmq/bin NO_DEFAULT_PATH REQUIRED)
  find_program(POOLSTAT_EPMD epmd REQUIRED)
  poolstat_add_test(rabbitmq LABEL all SOURCES rabbitmq_test.cpp LINK rabbitmq_broker poolstat_test_child)
  target_compile_definitions(rabbitmq_test PRIVATE
    RABBITMQ_SERVER="${POOLSTAT_RABBITMQ_SERVER}" EPMD="${POOLSTAT_EPMD}" CONSUMER="$<TARGET_FILE:rabbitmq_consumer>")
  add_dependencies(rabbitmq_test rabbitmq_consumer)
endif()
