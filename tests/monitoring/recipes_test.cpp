// The sample shop, as docs/recipes.md uses it.
#include <sys/stat.h>

#include <csignal>

#include "monitoring/http.hpp"
#include "support/catch.hpp"
#include "support/metrics.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

std::string shop_path() { return build_folder() + "/samples/shop/shop"; }

struct Shop {
  explicit Shop(const ScopedFolder& state)
      : process({{shop_path(), "127.0.0.1", "0", state.path(), state / "pools.json"}}), url(url_of(process)) {}

  [[nodiscard]] int order(const std::string& number) const {
    return fetch(url + "/orders/" + number, {"--header", "Content-Type: text/plain", "--data", "tea"}).status;
  }
  void wait_for_metric(const std::string& series, double value) const {
    wait_until([&] { return value_of(fetch(url + "/metrics").body, series) == value; }, series);
  }

  Child process;
  std::string url;
};

struct ShopState : ScopedFolder {
  ShopState() { std::filesystem::copy(source_path("samples/shop/pools.json"), path()); }

  void wait_for_receipt(const std::string& number) const {
    const std::string file = *this / ("receipts/" + number + ".txt");
    wait_until([&] { return read_file(file) == "Order " + number + ": tea\n"; }, "a receipt");
  }
};

TEST_CASE("the shop takes orders, follows its settings, and ends cleanly under poolstat stop") {
  const ShopState state;
  Shop shop(state);
  CHECK(fetch(shop.url + "/readyz").status == 200);
  CHECK(shop.order("1") == 202);
  CHECK(shop.order("1") == 200);
  state.wait_for_receipt("1");

  shop.wait_for_metric(R"(executor_pool_max_threads{name="orders"})", 8);
  write_file(state / "pools.json", R"({"pools": {"orders": {"max_threads": 5}}})");
  shop.wait_for_metric(R"(executor_pool_max_threads{name="orders"})", 5);

  CHECK(run_tool({"stop", shop.process.id(), "--signal-all", "--grace", "22s", "--kill"}).status == 0);
  CHECK(shop.process.wait() == 0);
}

TEST_CASE("a shop with a hung receipt is healthy but not ready, says why it gave up, and loses no order") {
  const ShopState state;
  Shop shop(state);
  const std::string receipt = state / "receipts/2.txt";
  REQUIRE(mkfifo(receipt.c_str(), 0600) == 0);  // which nobody reads
  CHECK(shop.order("2") == 202);
  shop.wait_for_metric(R"(executor_active_threads{name="mail"})", 1);
  Child top({{tool_path(), "top", shop.process.id(), "--interval", "100ms"}});
  Child server({{tool_path(), "serve", shop.process.id(), "--listen", ":0"}});
  const std::string outside = url_of(server);

  kill(shop.process.pid(), SIGTERM);
  top.wait_for_output("phase 2 of 4 \"finish receipts\"");
  CHECK(fetch(shop.url + "/readyz").status == 503);
  CHECK(fetch(shop.url + "/healthz").status == 200);
  CHECK(shop.order("3") == 503);
  kill(shop.process.pid(), SIGSTOP);
  CHECK(contains(top.output(), " left of 20"));
  CHECK(fetch(outside + "/readyz").status == 503);
  CHECK(value_of(fetch(outside + "/metrics").body, "lifecycle_shutdown_seconds") > 0);
  kill(shop.process.pid(), SIGCONT);

  CHECK(shop.process.wait() == 124);
  const std::string errors = shop.process.errors();
  INFO(errors);
  // On a crowded machine a report may run out of time. The flight record is then saved, and has no verdict.
  const std::string overrun = errors.substr(0, errors.find("-overrun."));
  CHECK_FALSE(contains(overrun, "could not be told"));
  CHECK((contains(overrun, "STUCK") || contains(overrun, "saved the flight record")));
  CHECK(contains(errors, "receipt"));
  std::filesystem::remove(receipt);
  const Shop next(state);
  state.wait_for_receipt("2");
}

TEST_CASE("under poolstat run, a shop that nobody stops leaves a report and status 124") {
  const ShopState state;
  const Result result =
      run_tool({"run", "--timeout", "2s", "--save", state / "hang.json", "--html", state / "hang.html", "--",
                shop_path(), "127.0.0.1", "0", state.path(), state / "pools.json"});
  CHECK(result.status == 124);
  CHECK(contains(read_file(state / "hang.json"), "\"shop\""));
  CHECK(contains(read_file(state / "hang.html"), "shop"));
}

TEST_CASE("stop --signal-all ends a parent that waits for its child, even if both are stopped") {
  Child parent({{"sh", "-c", R"(trap : TERM; sh -c 'echo ready; exec sleep 600'; true)"}});
  parent.settle();
  for (const pid_t member : parent.family()) kill(member, SIGSTOP);
  CHECK(run_tool({"stop", parent.id(), "--signal-all", "--grace", "1m", "--kill"}).status == 0);
  CHECK(parent.wait() == 0);
}

TEST_CASE("stop needs no process only where systemd says that the service has ended") {
  const Result ended = run({{tool_path(), "stop", "--kill"}, {"SERVICE_RESULT=success", "EXIT_CODE=exited"}});
  CHECK(ended.status == 0);
  CHECK(ended.errors.empty());
  CHECK(run({{tool_path(), "stop", "--kill"}, {"SERVICE_RESULT=success"}}).status == 2);
}

TEST_CASE("systemd accepts the shop's unit") {
  std::string unit = read_file(source_path("samples/shop/shop.service"));
  for (const auto& [installed, built] :
       {std::pair<std::string, std::string>("/usr/local/bin/shop", shop_path()), {"+poolstat", "+" + tool_path()}}) {
    unit.replace(unit.find(installed), installed.size(), built);
  }
  const ScopedFolder folder;
  write_file(folder / "shop.service", unit);
  const Result result = run({{"systemd-analyze", "verify", folder / "shop.service"}});
  INFO(result.errors);
  CHECK(result.status == 0);
  CHECK_FALSE(contains(result.errors, "shop.service"));  // a misspelt key is only a warning
}

}  // namespace
}  // namespace poolstat::test
