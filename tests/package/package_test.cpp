#include <filesystem>

#include "package/consumer.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("another project finds the installed package, and the installed tool reads it") {
  const ScopedFolder scratch;
  succeed({CMAKE, "--install", build_folder(), "--prefix", scratch / "prefix"});
  for (const std::string file : {"poolstat/report.schema.json", "poolstat/alerts.yml", "man/man1/poolstat.1",
                                 "bash-completion/completions/poolstat"}) {
    CHECK(std::filesystem::exists(scratch / ("prefix/share/" + file)));
  }
  std::filesystem::rename(scratch / "prefix", scratch / "moved");
  build_consumer(scratch, {"-DCMAKE_PREFIX_PATH=" + scratch / "moved", "-DWITH_SERVICE=ON"});
  check_verdict(scratch, scratch / "moved/bin/poolstat");
  check_service(scratch / "consumer/service", scratch);
}

TEST_CASE("the installed tool is stripped, and binutils find its debug information") {
  const ScopedFolder scratch;
  succeed({CMAKE, "--install", build_folder(), "--prefix", "/opt/poolstat"}, {"DESTDIR=" + scratch.path().string()});
  const std::string tool = scratch / "opt/poolstat/bin/poolstat";
  const std::string sections = succeed({"readelf", "--sections", "--wide", "--debug-dump=no-follow-links", tool});
  CHECK(contains(sections, ".gnu_debuglink"));
  CHECK_FALSE(contains(sections, ".symtab"));
  CHECK_FALSE(contains(sections, ".debug_info"));

  const std::string name_main = R"(addr2line -f -e "$0" $(nm "$1" | awk '$3 == "main" { print $1 }'))";
  CHECK(succeed({"sh", "-c", name_main, tool, tool_path()}).starts_with("main\n"));
}

TEST_CASE("pkg-config gives all that a plain compiler command needs") {
  const ScopedFolder scratch;
  succeed({CMAKE, "--install", build_folder(), "--prefix", scratch / "prefix"});
  const std::string compile = R"(c++ -std=c++20 "$0" -o "$1" $(pkg-config --cflags --libs $2) -Wl,-rpath,"$3")";
  const std::string libraries = scratch / "prefix/" + LIBDIR;
  succeed({"sh", "-c", compile, source_path("tests/package/consumer/service.cpp"), scratch / "service",
           "poolstat-service poolstat-durable", libraries},
          {"PKG_CONFIG_PATH=" + libraries + "/pkgconfig"});
  check_service(scratch / "service", scratch);
}

TEST_CASE("a plain build is optimised, and BUILD_TESTING=OFF needs no Catch2") {
  const ScopedFolder scratch;
  succeed({CMAKE, "-S", source_path(""), "-B", scratch / "build", "-DBUILD_TESTING=OFF",
           "-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"});
  const std::string commands = read_file(scratch / "build/compile_commands.json");
  CHECK(contains(commands, " -O2 "));
  CHECK(contains(commands, "tools/poolstat/command_line.cpp"));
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
