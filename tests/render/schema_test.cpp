#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

using nlohmann::json;
using valijson::adapters::NlohmannJsonAdapter;

// The shipped schema lets a report have more fields. This forbids them, so that each one that is written is described.
void close_objects(json& schema) {
  if (!schema.is_structured()) return;
  if (schema.contains("properties")) schema["additionalProperties"] = false;
  for (json& part : schema) close_objects(part);
}

std::string complaints_about(const json& report) {
  json description = json::parse(read_file(source_path("lib/render/report.schema.json")));
  close_objects(description);
  valijson::Schema schema;
  valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(description), schema);
  valijson::ValidationResults results;
  valijson::Validator().validate(schema, NlohmannJsonAdapter(report), &results);
  std::string complaints;
  for (const auto& error : results) complaints += error.description + "\n";
  return complaints;
}

json report_on(const Child& target, Words arguments, bool unprivileged = false) {
  arguments.insert(arguments.end(), {target.id(), "--json"});
  return json::parse(run_tool(arguments, unprivileged).output);
}

TEST_CASE("real reports pass the JSON Schema") {
  for (const char* sample : {"task_waits_for_lock",  "task_swallows_cancel", "backlog",
                             "worker_dies",          "tasks_abandoned",      "task_overdue",
                             "delayed_task_pending", "hold_leaked",          "reader_blocks_writer",
                             "pipe_blocked",         "child_never_ends",     "main_thread_ended",
                             "spawn_stuck",          "missed_wakeup",        "slow_or_stuck",
                             "barrier_short",        "signal_not_forwarded", "server_never_stopped",
                             "promise_not_kept",     "await_cycle",          "coroutine_in_drain"}) {
    INFO(sample);
    Child target({{sample_path(sample)}});
    target.settle();
    CHECK(complaints_about(report_on(target, {"--exiting", "--window", "50ms"})).empty());
  }
  Child waits({{target_path("waits")}}), service({{sample_path("healthy_service")}}),
      closed({{target_path("awkward"), "private"}});
  for (Child* child : {&waits, &service, &closed}) child->settle();
  CHECK(complaints_about(report_on(waits, {"stacks"})).empty());
  CHECK(complaints_about(report_on(closed, {}, true)).empty());

  json report = report_on(service, {"check"});
  CHECK(complaints_about(report).empty());
  report["pools"][0]["ledger"].erase("balanced");
  CHECK(contains(complaints_about(report), "balanced"));
}

TEST_CASE("a trace has a bar for each task, on its thread, and the stop request on it") {
  Child target({{sample_path("tasks_abandoned")}});
  target.settle();
  REQUIRE(run_tool({"events", target.id(), "--trace", target.folder() / "trace.json"}).status == 0);
  std::map<std::string, json> by_name;
  const json trace = json::parse(read_file(target.folder() / "trace.json"));
  for (const json& event : trace.at("traceEvents")) by_name[event.at("name")] = event;
  const json& bar = by_name.at("settle");
  const json& request = by_name.at("stop-requested: settle");
  CHECK(bar.at("ph") == "X");
  CHECK(bar.at("pid") == target.pid());
  CHECK(bar.at("args").at("end") == "interrupted");
  CHECK(request.at("tid") == bar.at("tid"));
  CHECK(request.at("ts").get<double>() > bar.at("ts").get<double>());
  CHECK(request.at("ts").get<double>() < bar.at("ts").get<double>() + bar.at("dur").get<double>());
}

}  // namespace
}  // namespace poolstat::test
