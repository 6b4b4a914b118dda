#include "corpus/corpus.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "corpus/rewrite.hpp"
#include "diagnose/diagnose.hpp"
#include "model/format.hpp"
#include "model/names.hpp"
#include "render/json.hpp"
#include "render/text.hpp"
#include "support/catch.hpp"
#include "tool/catalogue.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;
using model::Report;

struct Recorded {
  std::string name;  // of the case
  Company company = Company::alone;
  ExpectedHang expected;
  std::string json;

  [[nodiscard]] std::string label() const { return name + "/" + snapshot_file(company) + "\n" + expected.text + "\n"; }
  [[nodiscard]] model::Snapshot snapshot() const { return render::snapshot_from_json(json).snapshot; }
  [[nodiscard]] Report report() const { return diagnose::diagnose(snapshot(), expected.exiting); }
};

std::vector<Recorded> read_corpus() {
  INFO("./dev corpus records it");
  REQUIRE(fs::is_directory(corpus_folder()));
  std::vector<Recorded> corpus;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(corpus_folder()), {})) {
    const std::string text = read_file(folder / expectation_file);
    const ExpectedHang expected = parse_expectation(text.substr(0, text.find('\n')));
    for (const Company company : {Company::alone, Company::with_bystanders}) {
      const fs::path file = folder / snapshot_file(company);
      if (fs::exists(file)) corpus.push_back({folder.filename(), company, expected, read_file(file)});
    }
  }
  REQUIRE_FALSE(corpus.empty());
  return corpus;
}

// What must be the same in every report on one bug: the finding's id, its root's name and its fingerprint.
std::string identity_of(const Report& report, const ExpectedHang& expected, Company company) {
  if (!expected.id) return "";
  const model::Finding* finding = expected_finding(report, expected, company);
  if (finding == nullptr) return "no finding";
  const auto thread = std::ranges::find(report.threads, finding->root_tid, &model::Thread::tid);
  std::string root = thread != report.threads.end() ? thread->name : "no live thread";
  if (!expected.root.empty() && root.starts_with(expected.root)) root = expected.root;  // any worker may get a task
  return std::string(model::name_of(finding->id)) + " at " + root + ", " + finding->fingerprint;
}

Words frames_of(const Report& report, model::Pid tid) {
  Words frames;
  const auto thread = std::ranges::find(report.threads, tid, &model::Thread::tid);
  if (thread == report.threads.end() || !thread->stack) return frames;  // The root may be a thread that died.
  for (const model::Frame& frame : stack_of(report, *thread).frames)
    frames.push_back(model::format_frame(frame) + " " + model::format_site({frame.file, frame.line}));
  return frames;
}

// A thread of the target that spins in a function of the program's, and touches nothing.
model::Pid add_busy_thread(model::Snapshot& snapshot) {
  model::Process& target = snapshot.processes.at(0);
  model::Thread busy;
  busy.pid = target.pid;
  busy.tid = 4'100'000;
  busy.name = "extra-spinner";
  const bool is_stopped = std::ranges::count(target.threads, model::ThreadState::stopped, &model::Thread::state) > 0;
  busy.state = is_stopped ? model::ThreadState::stopped : model::ThreadState::running;
  busy.wait.kind = model::WaitKind::none;
  busy.activity.emplace();
  busy.activity->runnable = is_stopped ? model::Span{} : target.window;
  busy.activity->never_slept = !is_stopped;
  busy.activity->same_wait = true;
  busy.stack = snapshot.stacks.size();
  snapshot.stacks.push_back({.frames = {{.function = "count_primes()",
                                         .file = "/src/poolstat/primes.cpp",
                                         .line = 7,
                                         .module = "/src/build/" + target.name}},
                             .complete = true});
  target.threads.push_back(busy);
  return busy.tid;
}

TEST_CASE("every variant of every sample is recorded") {
  for (const Words& sources : {sample_sources(), library_sources()}) {
    for (const std::string& source : sources) {
      for (const ExpectedHang& expected : expectations_in(source)) {
        INFO("./dev corpus " << case_name(expected) << " records it");
        const fs::path folder = corpus_folder() / case_name(expected);
        CHECK((fs::exists(folder / snapshot_file(Company::alone)) &&
               fs::exists(folder / snapshot_file(Company::with_bystanders))));
      }
    }
  }
}

TEST_CASE("each snapshot gives the expected status, finding and root") {
  for (const Recorded& recorded : read_corpus()) {
    const Report report = recorded.report();
    INFO(recorded.label() << render::to_text(report, {}));
    CHECK(lines_of(differences(report, recorded.expected, recorded.company)) == no_lines);
  }
}

TEST_CASE("each report opens with one short sentence, and each error says what to do now") {
  for (const Recorded& recorded : read_corpus()) {
    const Report report = recorded.report();
    const std::string text = render::to_text(report, {});
    INFO(recorded.label() << text);
    CHECK(text.find('\n') <= 200);
    CHECK(report.summary.ends_with('.'));
    CHECK_FALSE(contains(report.summary, ". "));
    for (const model::Finding& finding : report.findings)
      CHECK(contains(finding.now, report.source == model::Source::live ? "SIGKILL would lose" : "has ended") ==
            (finding.severity == model::Severity::error || !finding.now.empty()));
  }
}

TEST_CASE("the snapshots of a case agree") {
  std::map<std::string, std::string> identities;
  for (const Recorded& recorded : read_corpus()) {
    INFO(recorded.label());
    const std::string identity = identity_of(recorded.report(), recorded.expected, recorded.company);
    CHECK(identities.emplace(recorded.name, identity).first->second == identity);
  }
}

// Two variants of one program may be one bug.
TEST_CASE("no two programs have the same fingerprint") {
  std::map<std::string, std::string> program_with;
  for (const Recorded& recorded : read_corpus()) {
    const Report report = recorded.report();
    const model::Finding* finding = expected_finding(report, recorded.expected, recorded.company);
    if (finding == nullptr) continue;
    INFO(recorded.label());
    const std::string program = recorded.name.substr(0, recorded.name.find('.'));
    CHECK(program_with.emplace(finding->fingerprint, program).first->second == program);
  }
}

TEST_CASE("renumbering the threads changes nothing") {
  for (const Recorded& recorded : read_corpus()) {
    const ExpectedHang& expected = recorded.expected;
    const Renumbered renumbered = reverse_ids(recorded.json);
    const Report before = recorded.report();
    const Report after = diagnose::diagnose(render::snapshot_from_json(renumbered.json).snapshot, expected.exiting);
    INFO(recorded.label() << render::to_text(before, {}) << "\nrenumbered:\n" << render::to_text(after, {}));
    CHECK(after.status == before.status);
    CHECK(after.findings.size() == before.findings.size());
    CHECK(identity_of(after, expected, recorded.company) == identity_of(before, expected, recorded.company));

    // Only among threads with one stack may the id decide which is the root.
    const model::Finding* first = expected_finding(before, expected, recorded.company);
    const model::Finding* second = expected_finding(after, expected, recorded.company);
    if (first != nullptr && second != nullptr && first->root_tid && second->root_tid)
      CHECK(frames_of(after, *second->root_tid) == frames_of(after, renumbered.new_ids.at(*first->root_tid)));
  }
}

TEST_CASE("an unrelated busy thread changes nothing") {
  for (const Recorded& recorded : read_corpus()) {
    const ExpectedHang& expected = recorded.expected;
    model::Snapshot snapshot = recorded.snapshot();
    const Report before = diagnose::diagnose(snapshot, expected.exiting);
    const model::Pid busy = add_busy_thread(snapshot);
    const Report after = diagnose::diagnose(snapshot, expected.exiting);
    INFO(recorded.label() << render::to_text(before, {}) << "\nwith the thread:\n" << render::to_text(after, {}));
    CHECK(identity_of(after, expected, Company::with_bystanders) == identity_of(before, expected, recorded.company));
    if (expected.bystanders_hold_exit) continue;
    CHECK((after.status == before.status || expected.warning_with_bystanders));
    CHECK(after.findings.size() == before.findings.size());
    for (const model::Finding& finding : after.findings)
      CHECK(std::ranges::count(finding.chain, busy, &model::Link::tid) == 0);
  }
}

TEST_CASE("the corpus is small, and tells nothing of the machine that recorded it") {
  const Machine machine = this_machine();
  std::size_t bytes = 0;
  for (const Recorded& recorded : read_corpus()) {
    INFO(recorded.label());
    CHECK(lines_of(traces_of_machine(recorded.json, machine)) == no_lines);
    bytes += recorded.json.size();
  }
  CHECK(bytes < std::size_t{8} << 20);
}

TEST_CASE("paths and names are made neutral in every text") {
  const Machine machine{{{"/home/ada/pool/build", "/src/build"}, {"/home/ada", "/home/user"}}, "lovelace", "ada"};
  const std::string json = R"json({"events":[1],"texts":["/home/ada/pool/build/a (deleted)","no \"/home/ada/b\"",)json"
                           R"json("/other/build/../samples/hangs/relock.cpp","/srv/rust/libstd.so","ada@lovelace",)json"
                           R"json("/usr/include/c++/12/mutex","operator/(a, b)","./nptl/x.c","/queue","adapter"]})json";
  const std::string neutral = make_neutral(json, machine);
  CHECK(neutral == R"json({"texts":["/src/build/a (deleted)","no \"/home/user/b\"",)json"
                   R"json("/src/poolstat/samples/hangs/relock.cpp","/opt/other/libstd.so","user@example-host",)json"
                   R"json("/usr/include/c++/12/mutex","operator/(a, b)","./nptl/x.c","/queue","adapter"]})json"
                   "\n");
  CHECK(traces_of_machine(json, machine).size() == 5);
  CHECK(traces_of_machine(neutral, machine).empty());
}

TEST_CASE("renumbering reaches every id, and keeps lists in order of id") {
  CHECK(reverse_ids(R"({"line":7,"pid":7,"threads":[{"tid":7},{"owner":{"tid":7},"tid":9}],"tids":[9],"tracer":0})")
            .json == R"({"line":7,"pid":4000000,"threads":[{"owner":{"tid":4000000},"tid":3999999},{"tid":4000000}],)"
                     R"("tids":[3999999],"tracer":0})");
}

}  // namespace
}  // namespace poolstat::test
