// Records the corpus again: all of it, or the cases whose names start with one of the arguments.
#include <algorithm>
#include <csignal>
#include <iostream>

#include "corpus/corpus.hpp"
#include "corpus/rewrite.hpp"
#include "diagnose/diagnose.hpp"
#include "model/format.hpp"
#include "render/json.hpp"
#include "servers/idle_servers.hpp"
#include "tool/catalogue.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

// The function at the expected line, by the snapshot's debug information and with no help from diagnosis.
std::string function_at(const std::string& site, const model::Snapshot& snapshot) {
  for (const model::Stack& stack : snapshot.stacks) {
    for (const model::Frame& frame : stack.frames) {
      if (model::format_site({frame.file, frame.line}) == site) return model::fold_function(frame.function);
    }
  }
  return "";
}

class Recorder {
 public:
  explicit Recorder(Words prefixes) : prefixes_(std::move(prefixes)) {}

  void record_samples() {
    for (const Words& sources : {sample_sources(), library_sources()}) {
      for (const std::string& source : sources) {
        for (const ExpectedHang& expected : expectations_in(source)) {
          if (wants(case_name(expected))) record_sample(expected);
        }
      }
    }
  }

  void record_servers() {
    if (wants("idle_redis")) record_idle("idle_redis", *start_redis());
    if (wants("idle_nginx")) {
      const ScopedFolder site;
      record_idle("idle_nginx", *start_nginx(site));
    }
    if (wants("idle_postgresql")) {
      const auto server = start_postgresql();
      record_idle("idle_postgresql", *server);
      stop_postgresql(*server);
    }
    for (const std::string runtime : {"java", "node", "python3"}) {
      if (wants("idle_" + runtime)) record_idle("idle_" + runtime, *start_service(runtime));
    }
  }

  // The flight record of a process that was killed with work in hand.
  void record_killed() {
    const std::string name = "killed_with_tasks";
    if (!wants(name)) return;
    const ScopedFolder records;
    Child target({{sample_path("task_overdue")}, {"POOLSTAT_DIR=" + records.path().string()}});
    target.settle();
    kill(target.pid(), SIGKILL);
    target.wait();
    const ExpectedHang expected = parse_expectation("expect: lost-work shutdown-not-awaited | and more");
    record(name, expected, {"report", fs::directory_iterator(records.path())->path()}, Company::alone);
    write_file(recorded_.path() / name / expectation_file, expected.text + "\n");
  }

  // Replaces the old cases only now, so that a recording that fails leaves them as they were.
  void install() const {
    if (fs::is_empty(recorded_.path())) throw std::runtime_error("no case has such a name");
    fs::create_directories(corpus_folder());
    for (const fs::path& old : std::vector<fs::path>(fs::directory_iterator(corpus_folder()), {})) {
      if (wants(old.filename())) fs::remove_all(old);
    }
    fs::copy(recorded_.path(), corpus_folder(), fs::copy_options::recursive);
  }

 private:
  [[nodiscard]] bool wants(const std::string& name) const {
    return prefixes_.empty() ||
           std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return name.starts_with(prefix); });
  }

  // Also says where today's diagnosis differs from the expectation. The snapshot is kept all the same.
  model::Snapshot record(const std::string& name, const ExpectedHang& expected, Words arguments, Company company) {
    const ScopedFolder scratch;
    arguments.insert(arguments.end(), {"--save-snapshot", scratch / "snapshot.json"});
    const Result result = run_tool(arguments, expected.unprivileged);
    if (!fs::exists(scratch / "snapshot.json")) throw std::runtime_error(name + " gave no snapshot: " + result.errors);

    const std::string json = make_neutral(read_file(scratch / "snapshot.json"), machine_);
    const fs::path file = fs::path(name) / snapshot_file(company);
    fs::create_directories(recorded_ / name);
    write_file(recorded_.path() / file, json);

    model::Snapshot snapshot = render::snapshot_from_json(json).snapshot;
    std::cout << file.string() << '\n';
    for (const std::string& difference : differences(diagnose::diagnose(snapshot, expected.exiting), expected, company))
      std::cout << "  " << difference << '\n';
    std::cout.flush();
    return snapshot;
  }

  void record_sample(const ExpectedHang& expected) {
    const std::string name = case_name(expected);
    std::string function = expected.function;
    for (const Company company : {Company::alone, Company::with_bystanders}) {
      Child target(launch_of(expected, company));
      target.settle(expected.running);
      const model::Snapshot snapshot = record(name, expected, tool_arguments(expected, target.id()), company);
      if (function.empty() && !expected.site.empty()) function = function_at(expected.site, snapshot);
    }
    std::string text = expected.text;
    if (!expected.site.empty()) text += " | site " + expected.site;
    if (function != expected.function) text += " | in " + function;
    write_file(recorded_.path() / name / expectation_file, text + "\n");
  }

  void record_idle(const std::string& name, const Child& server) {
    const ExpectedHang expected = parse_expectation("expect --window 500ms: ok | and more");
    record(name, expected, tool_arguments(expected, server.id()), Company::alone);
    write_file(recorded_.path() / name / expectation_file, expected.text + "\n");
  }

  Words prefixes_;
  Machine machine_ = this_machine();
  ScopedFolder recorded_;
};

}  // namespace
}  // namespace poolstat::test

int main(int count, char** words) try {
  poolstat::test::Recorder recorder({words + 1, words + count});
  recorder.record_samples();
  recorder.record_servers();
  recorder.record_killed();
  recorder.install();
} catch (const std::exception& error) {
  std::cerr << "The corpus was not recorded: " << error.what() << '\n';
  return 1;
}
