#include <filesystem>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

std::string succeed(const Words& command) {
  const Result result = run({command});
  INFO(result.output << result.errors);
  REQUIRE(result.status == 0);
  return result.output;
}

std::string build_consumer(const ScopedFolder& scratch) {
  succeed({CMAKE, "-S", source_path("tests/package/consumer"), "-B", scratch / "consumer",
           "-DCMAKE_PREFIX_PATH=" + scratch / "prefix"});
  succeed({CMAKE, "--build", scratch / "consumer"});
  return scratch / "consumer/consumer";
}

TEST_CASE("another project finds the installed package, and the installed tool reads it") {
  const ScopedFolder scratch;
  succeed({CMAKE, "--install", build_folder(), "--prefix", scratch / "prefix"});
  CHECK(std::filesystem::exists(scratch / "prefix/share/poolstat/report.schema.json"));
  CHECK(contains(succeed({build_consumer(scratch), scratch / "prefix/bin/poolstat"}), "consumer  RUNNING"));
}

TEST_CASE("a plain build is optimised, and BUILD_TESTING=OFF needs no Catch2") {
  const ScopedFolder scratch;
  succeed({CMAKE, "-S", source_path(""), "-B", scratch / "build", "-DBUILD_TESTING=OFF",
           "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"});
  const std::string commands = read_file(scratch / "build/compile_commands.json");
  CHECK(contains(commands, " -O2 "));
  CHECK(contains(commands, "tools/poolstat/main.cpp"));
  CHECK_FALSE(contains(commands, "_test.cpp"));
}

TEST_CASE("the libraries alone need no other package") {
  const ScopedFolder scratch;
  Words configure{
      CMAKE, "-S", source_path(""), "-B", scratch / "build", "-DBUILD_TESTING=OFF", "-DPOOLSTAT_BUILD_TOOL=OFF"};
  for (const char* package : {"PkgConfig", "fmt", "nlohmann_json", "CLI11", "ZLIB", "SQLite3", "PostgreSQL"}) {
    configure.push_back(std::string("-DCMAKE_DISABLE_FIND_PACKAGE_") + package + "=ON");
  }
  succeed(configure);
}

}  // namespace
}  // namespace poolstat::test
