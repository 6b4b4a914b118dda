// What a release stored must open, whole, in every later one. The files in tests/fixtures never change.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

TEST_CASE("a report of version 1 is read with every field that it has") {
  const std::string file = source_path("tests/fixtures/report-1.json");
  const Result result = run_tool({"report", file, "--json"});
  CHECK(result.status == 1);
  const nlohmann::json now = nlohmann::json::parse(result.output).flatten();
  const nlohmann::json then = nlohmann::json::parse(read_file(file)).flatten();
  REQUIRE(then.size() > 500);
  for (const auto& [path, value] : then.items()) {
    INFO(path);
    REQUIRE(now.contains(path));
    CHECK(now[path] == value);
  }
  CHECK(run_tool({"report", file}).output.starts_with("STUCK"));
}

TEST_CASE("a flight record of version 1 is read with all that its process did") {
  const Verdict verdict = ask_tool({"report", source_path("tests/fixtures/record-1.poolstat")});
  INFO(verdict.text);
  REQUIRE(verdict.pools.size() == 1);
  const record::Pool& orders = verdict.pools.front();
  CHECK(orders.name == "orders");
  CHECK(orders.state == record::PoolState::shutdown);
  CHECK(orders.ledger.balanced);
  CHECK(orders.ledger.submitted == 16);
  CHECK(orders.ledger.succeeded == 10);
  CHECK(orders.ledger.failed == 1);
  CHECK(orders.ledger.active == 1);
  CHECK(orders.ledger.queued == 4);
  CHECK(orders.ledger.delayed == 1);
  CHECK(orders.queued.at(0).name == "send-receipt");
  CHECK(orders.delayed.at(0).name == "expire-carts");

  const record::Thread& worker = thread_in(verdict, "orders worker").slot;
  CHECK(worker.tasks.at(0).name == "charge-card");
  CHECK(worker.tasks.at(0).detail == "order 1042");
  CHECK(worker.tasks.at(0).site.file == "shop.cpp");
  CHECK(worker.tasks.at(0).stop_requested_at);
  CHECK(contains(thread_in(verdict, "orders worker").waits_for, "price_lock"));
  CHECK(thread_in(verdict, verdict.pid).slot.locks.at(0).name == "price_lock");

  CHECK(verdict.hold_counters.at(0).holds.at(0).detail == "/checkout");
  REQUIRE(verdict.lifecycle);
  CHECK(verdict.lifecycle->phases.at(0).outcome == record::PhaseOutcome::completed);
  CHECK(verdict.lifecycle->phases.at(1).name == "drain");
  CHECK(std::ranges::count(verdict.events, record::EventKind::finished, &record::Event::kind) == 11);
}

TEST_CASE("a flight record of version 2 is read with its suspended tasks") {
  const Verdict verdict = ask_tool({"report", source_path("tests/fixtures/record-2.poolstat")});
  INFO(verdict.text);
  const record::Pool& shop = verdict.pools.at(0);
  CHECK(shop.ledger.balanced);
  CHECK(shop.ledger.suspended == 2);
  const record::SuspendedGroup& checkout = shop.suspended.at(0).is_coroutine ? shop.suspended[0] : shop.suspended.at(1);
  CHECK(checkout.name == "checkout");
  CHECK(checkout.awaited_name == "bank reply");
  CHECK(checkout.stack.at(0).site.line == 4);
  CHECK(checkout.stack.at(1).site.line == 5);
  CHECK(verdict.findings.at(0).id == model::FindingId::promise_not_kept);
  CHECK(contains(verdict.text, "awaits promise \"stock reply\", among others"));
}

}  // namespace
}  // namespace poolstat::test
