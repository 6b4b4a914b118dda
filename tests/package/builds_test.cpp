// The other ways of getting poolstat. Each compiles or links some of it again.
#include "package/consumer.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

std::string copy_sources(const ScopedFolder& scratch) {
  fs::create_directory(scratch / "poolstat");
  for (const std::string part : {"CMakeLists.txt", "LICENSE", "cmake", "lib", "packaging", "probes"}) {
    fs::copy(source_path(part), scratch / ("poolstat/" + part), fs::copy_options::recursive);
  }
  return scratch / "poolstat";
}

TEST_CASE("FetchContent builds only what is linked, with no other package") {
  const ScopedFolder scratch;
  const std::string repository = copy_sources(scratch);
  succeed({"git", "-C", repository, "init", "--initial-branch=main"});
  succeed({"git", "-C", repository, "add", "."});
  succeed({"git", "-C", repository, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false", "commit",
           "--message=Sources"});
  Words options{"-DPOOLSTAT_GIT_URL=file://" + repository};
  for (const char* package : {"PkgConfig", "fmt", "nlohmann_json", "CLI11", "Catch2", "SQLite3", "PostgreSQL"}) {
    options.push_back(std::string("-DCMAKE_DISABLE_FIND_PACKAGE_") + package + "=ON");
  }
  build_consumer(scratch, options);
  check_verdict(scratch, tool_path());

  CHECK(fs::exists(scratch / "consumer/_deps/poolstat-build/probes/libpoolstat_probes.a"));
  CHECK(fs::exists(scratch / "consumer/_deps/poolstat-build/lib/metrics"));
  CHECK_FALSE(fs::exists(scratch / "consumer/_deps/poolstat-build/lib/metrics/libpoolstat_metrics.a"));
}

TEST_CASE("add_subdirectory builds shared libraries, which share one record") {
  const ScopedFolder scratch;
  build_consumer(scratch,
                 {"-DPOOLSTAT_FOLDER=" + copy_sources(scratch), "-DBUILD_SHARED_LIBS=ON", "-DWITH_SERVICE=ON"});
  CHECK(contains(succeed({"ldd", scratch / "consumer/libplugin.so"}), "libpoolstat_executor.so.0"));
  check_verdict(scratch, tool_path());
  check_service(scratch / "consumer/service", scratch);  // the service's library reports the executor's pool
}

TEST_CASE("the static tool needs no shared library, and gives verdicts and errors") {
  const ScopedFolder scratch;
  const std::string tool = scratch / "poolstat";
  fs::copy(build_folder() + "/poolstat-static", tool);
  const std::string headers = succeed({"readelf", "--program-headers", tool});
  CHECK(contains(headers, "LOAD"));
  CHECK_FALSE(contains(headers, "INTERP"));

  Child hang({{sample_path("lock_cycle")}});
  hang.settle();
  const Result verdict = run({{tool, hang.id(), "--window", "200ms", "--json"}});
  CHECK(verdict.status == 1);
  CHECK(contains(verdict.output, "\"deadlock\""));
  CHECK(contains(verdict.output, "lock_cycle.cpp"));
  CHECK(run({{tool, "check", hang.id()}}).status == 3);  // by way of an exception
}

TEST_CASE("the static tool gives a verdict with nothing in its file system but /proc") {
  const ScopedFolder root;
  fs::copy(build_folder() + "/poolstat-static", root / "poolstat");
  const Result verdict = run({{source_path("tests/package/in_empty_root.sh"), root.path(), sample_path("lock_cycle"),
                               "--window", "200ms", "--json"}});
  INFO(verdict.output << verdict.errors);
  CHECK(verdict.status == 1);
  CHECK(contains(verdict.output, "\"deadlock\""));
  CHECK(contains(verdict.output, "lock_cycle.cpp"));
}

TEST_CASE("the static tool says that it cannot load libpq") {
  const Result result =
      run({{build_folder() + "/poolstat-static", "jobs", "postgresql:///shop?host=/nowhere", "list"}});
  CHECK(result.status == 3);
  CHECK(contains(result.errors, "the static poolstat"));
}

TEST_CASE("the .deb names its dependencies, and what it holds runs") {
  const ScopedFolder scratch;
  succeed({CPACK, "--config", build_folder() + "/CPackConfig.cmake", "-B", scratch.path(), "-D",
           "CPACK_DEBIAN_FILE_NAME=poolstat.deb", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"});
  CHECK(contains(succeed({"dpkg-deb", "--field", scratch / "poolstat.deb", "Depends"}), "libdw1"));
  succeed({"dpkg-deb", "--extract", scratch / "poolstat.deb", scratch / "root"});
  CHECK_FALSE(fs::exists(scratch / "root/usr/bin/.debug"));

  Child service({{sample_path("healthy_service")}});
  service.wait_for_output("ready");
  Child server({{scratch / "root/usr/bin/poolstat", "serve", service.id(), "--listen", ":0"}});
  server.wait_for_output("Serving");
  const Result manual = run({{"groff", "-man", "-ww", "-z", scratch / "root/usr/share/man/man1/poolstat.1"}});
  CHECK(manual.status == 0);
  CHECK(manual.errors.empty());
}

}  // namespace
}  // namespace poolstat::test
