// Healthy servers look guilty: they park threads on held mutexes, join for their whole lives, and sleep for minutes.
#include <csignal>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

void check_no_alarm(Child& server) {
  int looked_at = 0;
  for (const pid_t pid : server.family()) {
    const Result result = run_tool({std::to_string(pid), "--window", pid == server.pid() ? "1s" : "100ms"});
    INFO(result.output << result.errors);
    if (pid != server.pid() && result.status == 3 && state_of(pid) >= 'X') continue;  // a short-lived helper
    CHECK(result.status == 0);
    CHECK(result.output.starts_with("OK  "));
    CHECK_FALSE(contains(result.output, "\nerror "));
    ++looked_at;
  }
  CHECK(looked_at > 0);
  CHECK_FALSE(server.has_ended());
}

void check_idle_then_busy(Child& server, const Launch& load) {
  check_no_alarm(server);
  Child client(load);
  check_no_alarm(server);
  INFO(client.output() << client.errors());
  CHECK_FALSE(client.has_ended());
}

TEST_CASE("Redis with I/O threads raises no alarm") {
  Child server({{"redis-server", "--port", "0", "--unixsocket", "redis.sock", "--io-threads", "4",
                 "--io-threads-do-reads", "yes", "--save", ""}});
  server.wait_for_output("to accept connections");
  check_idle_then_busy(
      server, {{"redis-benchmark", "-s", server.folder() / "redis.sock", "-t", "set", "-n", "100000000", "-q"}});
}

TEST_CASE("PostgreSQL raises no alarm") {
  const std::string programs = POSTGRESQL_DIR;
  Child server(
      {.command = {"sh", "-c",
                   R"("$0"/initdb -N -A trust -U owner data && exec "$0"/postgres -D data -h "" -k "$PWD" -F 2>&1)",
                   programs},
       .as_nobody = true});
  server.wait_for_output("ready to accept connections");
  const Words bench{programs + "/pgbench", "-h", server.folder().path(), "-U", "owner", "postgres"};
  Words fill = bench, load = bench;
  fill.emplace_back("-i");
  load.insert(load.end(), {"-c", "3", "-T", "200"});
  REQUIRE(run({fill}).status == 0);
  check_idle_then_busy(server, {load});
  kill(server.pid(), SIGQUIT);  // so that it removes its shared memory
  server.wait();
}

TEST_CASE("nginx raises no alarm") {
  const ScopedFolder site;
  std::string settings =
      "daemon off; worker_processes 2; pid nginx.pid; error_log stderr; thread_pool files threads=4;\nevents {}\nhttp "
      "{ access_log off;";
  for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
    settings += std::string(kind) + "_temp_path temp;";
  write_file(site / "nginx.conf", settings + "server { listen unix:" + site / "nginx.sock" + "; return 200; } }\n");
  Child server({{NGINX, "-p", site.path(), "-c", "nginx.conf", "-e", "stderr"}});
  wait_until([&] { return server.family().size() == 3 || server.has_ended(); }, "nginx's workers");
  check_idle_then_busy(server, {{"curl", "-s", "--noproxy", "*", "--unix-socket", site / "nginx.sock",
                                 "http://localhost/[1-100000000]"}});
}

TEST_CASE("Java, node and Python raise no alarm") {
  Words command = GENERATE(Words{"java", "Service.java"}, Words{"node", "service.js"}, Words{"python3", "service.py"});
  command.back() = source_path("tests/servers/" + command.back());
  if (GENERATE(false, true)) command.emplace_back("busy");
  INFO(command.front() << " " << command.back());
  Child server({command});
  server.wait_for_output("ready");
  check_no_alarm(server);
}

}  // namespace
}  // namespace poolstat::test
