#include <unistd.h>

#include <csignal>
#include <regex>

#include "monitoring/http.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"
#include "support/metrics.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

Launch serving(pid_t pid) { return {{tool_path(), "serve", std::to_string(pid), "--listen", ":0"}}; }

TEST_CASE("serve answers for a process that is starved and stopped, and ends with it") {
  Child service({{sample_path("pool_starvation")}});
  service.settle();
  kill(service.pid(), SIGSTOP);
  Child server(serving(service.pid()));
  const std::string url = url_of(server);
  CHECK(url.starts_with("http://127.0.0.1:"));

  CHECK(value_of(fetch(url + "/metrics").body, R"(executor_queued_tasks{name="pages"})") == 2);
  CHECK(fetch(url + "/readyz").status == 200);
  wait_until([&] { return fetch(url + "/healthz").status == 503; }, "the health check to fail");
  CHECK(contains(fetch(url + "/healthz").body, "pool-starvation"));
  CHECK(fetch(url + "/metrics", {"--request", "DELETE"}).status == 405);
  CHECK(fetch(url + "/other").status == 404);

  const Result second = run_tool({"serve", service.id(), "--listen", url.substr(url.rfind('/') + 1)});
  CHECK(second.status == 3);
  CHECK(contains(second.errors, "Address already in use"));

  kill(service.pid(), SIGKILL);
  CHECK(server.wait() == 0);
}

TEST_CASE("serve shows a drain as healthy and not ready, and ends on SIGTERM") {
  Executor pool({.name = "p", .core_threads = 1});
  const Blocker blocker(pool);
  Child server(serving(getpid()));
  const std::string url = url_of(server);
  CHECK(fetch(url + "/readyz").status == 200);
  pool.shutdown();
  CHECK(fetch(url + "/readyz").status == 503);
  CHECK(fetch(url + "/healthz").status == 200);
  kill(server.pid(), SIGTERM);
  CHECK(server.wait() == 0);
}

TEST_CASE("serve refuses a bad address, and a process with no record") {
  for (const char* address : {"9464", "localhost:", "localhost:65536", "::1:80", "localhost:8o"}) {
    const Result result = run_tool({"serve", std::to_string(getpid()), "--listen", address});
    CHECK(result.status == 2);
    CHECK(contains(result.errors, "is not HOST:PORT"));
  }
  const Result result = run(serving(getpid()));
  CHECK(result.status == 3);
  CHECK(contains(result.errors, "no flight record"));
}

TEST_CASE("promtool accepts the metrics of oddly named pools, and Prometheus scrapes them") {
  const Words names{"plain", "plain", "", "a \"b\" \\n {c},", "two\nlines", "größe-池", "\xff\xc0\x80\xed\xa0\x80\xe6"};
  std::vector<std::unique_ptr<Executor>> pools;
  for (const std::string& name : names) {
    pools.push_back(std::make_unique<Executor>(ExecutorOptions{.name = name, .core_threads = 1}));
    pools.back()->submit(nothing).get();
  }
  Child server(serving(getpid()));
  const std::string url = url_of(server);
  const ScopedFolder folder;
  write_file(folder / "metrics", fetch(url + "/metrics").body);
  const Result check = run({{"sh", "-c", "promtool check metrics <\"$0\"", folder / "metrics"}});
  INFO(check.output << check.errors);
  CHECK(check.status == 0);

  write_file(folder / "prometheus.yml",
             "rule_files: ['" + source_path("lib/metrics/alerts.yml") +
                 "']\nscrape_configs: [{job_name: service, scrape_interval: 2s, static_configs: [{targets: ['" +
                 url.substr(url.rfind('/') + 1) + "']}]}]\n");
  const Child prometheus({{"prometheus", "--config.file=" + folder / "prometheus.yml",
                           "--storage.tsdb.path=" + folder / "data", "--web.listen-address=127.0.0.1:0"}});
  std::string log;
  std::smatch address;
  const std::regex listening(R"(Listening on" address=(\S+)\s)");
  wait_until([&] { return std::regex_search(log = prometheus.errors(), address, listening); }, "Prometheus to listen");
  const auto query = [&](const std::string& expression) {
    return fetch("http://" + address.str(1) + "/api/v1/query", {"--data-urlencode", "query=" + expression}).body;
  };
  wait_until(
      [&] {
        usleep(200'000);  // each try starts a process
        return contains(query("sum(executor_completed_tasks_total)"), R"("7"])");
      },
      "a scrape");
  CHECK(contains(query(R"(executor_seconds_count{name="plain"})"), R"("2"])"));
  CHECK(contains(query(R"(executor_seconds_count{name="größe-池"})"), R"("1"])"));
  CHECK(contains(query(R"(executor_seconds_count{name="a \"b\" \\n {c},"})"), R"("1"])"));
}

TEST_CASE("each alert rule fires for its trouble and not otherwise") {
  const Result result = run({{"promtool", "test", "rules", source_path("tests/monitoring/alerts_test.yml")}});
  INFO(result.output << result.errors);
  CHECK(result.status == 0);
}

}  // namespace
}  // namespace poolstat::test
