// Builds and runs the user's project in tests/package/consumer.
#pragma once

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {

inline std::string succeed(const Words& command, const Words& environment = {}) {
  const Result result = run({command, environment});
  INFO(result.output << result.errors);
  REQUIRE(result.status == 0);
  return result.output;
}

// Into scratch/consumer. Paths count from the scratch folder, so that ccache knows the files from one run to the next.
inline void build_consumer(const ScopedFolder& scratch, const Words& options) {
  const Words environment{"CCACHE_BASEDIR=" + scratch.path().string()};
  std::filesystem::copy(source_path("tests/package/consumer"), scratch / "project");
  Words configure{CMAKE,
                  "-S",
                  scratch / "project",
                  "-B",
                  scratch / "consumer",
                  std::string("-DCMAKE_CXX_COMPILER_LAUNCHER=") + LAUNCHER};
  configure.insert(configure.end(), options.begin(), options.end());
  succeed(configure, environment);
  succeed({CMAKE, "--build", scratch / "consumer", "--parallel", "2"}, environment);
}

// The main job: the tool says why the plug-in's pool will not stop.
inline void check_verdict(const ScopedFolder& scratch, const std::string& tool) {
  CHECK(contains(succeed({scratch / "consumer/consumer", tool}), "consumer  RUNNING"));
  Child host({{scratch / "consumer/host", scratch / "consumer/libplugin.so"}});
  host.settle();
  const Result verdict = run({{tool, host.id(), "--window", "200ms", "--json"}});
  INFO(verdict.output << verdict.errors);
  CHECK(verdict.status == 1);
  CHECK(contains(verdict.output, "\"cancellation-ignored\""));
  CHECK(contains(verdict.output, "plugin.cpp"));
}

inline void check_service(const std::string& program, const ScopedFolder& scratch) {
  CHECK(contains(succeed({program, scratch / "jobs.db"}), R"(executor_state{name="jobs",state="terminated"} 1)"));
}

}  // namespace poolstat::test
