#include <poolstat/config_watcher.hpp>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

std::string with_capacity(int capacity) {
  return R"({"pools": {"a": {"queue_capacity": )" + std::to_string(capacity) + "}}}";
}

struct Watched {
  ScopedFolder folder;
  std::string file = folder / "pools.json";
  Executor a{{.name = "a", .core_threads = 1}}, b{{.name = "b", .core_threads = 1}};
  Log errors;

  ConfigWatcher watch() {
    return {file, {a, b}, {.poll_interval = 2ms, .on_warning = [this](const std::string& text) { errors.add(text); }}};
  }
  bool capacity_becomes(std::size_t capacity) {
    return eventually([&] { return a.settings().queue_capacity == capacity; });
  }
  bool complains_of(const std::string& text) {
    return eventually([&] { return contains(errors.text(), text); });
  }
};

TEST_CASE_METHOD(Watched, "a byte-order mark, CRLF and comments make no difference to a file of settings") {
  write_file(file,
             "\xef\xbb\xbf// sizes\r\n{\"pools\": {\r\n/* the first */ \"a\": {\"core_threads\": 3, \"max_threads\": "
             "\"unbounded\",\r\n\"queue_capacity\": 7, \"keep_alive\": \"1.5m\"}, \"b\": {\"keep_alive\": 2}}} // end");
  const ConfigWatcher watcher = watch();
  CHECK(a.settings().core_threads == 3U);
  CHECK(a.settings().max_threads == unbounded);
  CHECK(a.settings().queue_capacity == 7U);
  CHECK(a.settings().keep_alive->nanoseconds() == 90s);
  CHECK(b.settings().keep_alive->nanoseconds() == 2s);
  CHECK(b.settings().core_threads == 1U);
}

TEST_CASE_METHOD(Watched, "settings follow a write in place, a replacement and a ConfigMap's swap") {
  const auto publish = [&](const std::string& version, int capacity) {  // as the kubelet does
    fs::create_directory(folder / version);
    write_file(folder / (version + "/pools.json"), with_capacity(capacity));
    fs::create_directory_symlink(version, folder / "..data_tmp");
    fs::rename(folder / "..data_tmp", folder / "..data");
  };
  publish("..first", 1);
  fs::create_symlink("..data/pools.json", file);
  const ConfigWatcher watcher = watch();
  CHECK(a.settings().queue_capacity == 1U);

  publish("..second", 2);
  fs::remove_all(folder / "..first");
  CHECK(capacity_becomes(2));
  write_file(folder / "pools.json.new", with_capacity(3));
  fs::rename(folder / "pools.json.new", file);
  CHECK(capacity_becomes(3));
  write_file(file, with_capacity(4));
  CHECK(capacity_becomes(4));
  fs::remove(file);
  CHECK(complains_of("No such file"));
  write_file(file, with_capacity(5));
  CHECK(capacity_becomes(5));
  CHECK(eventually([] { return only(record::EventKind::reconfigured, Onlooker().events()).size() == 5; }));
}

TEST_CASE_METHOD(Watched, "a bad file changes no pool, and the message names the key and the reason") {
  write_file(file, with_capacity(1));
  const ConfigWatcher watcher = watch();
  const std::vector<std::pair<std::string, std::string>> endings = {
      {R"("b": {"core_threads": -1}}})", "pools.b.core_threads: must be a whole number from 0 up, not -1"},
      {R"("b": {"max_threads": "8"}}})", "pools.b.max_threads: must be a whole number"},
      {R"("b": {"keep_alive": "3 weeks"}}})", "pools.b.keep_alive: must be a duration"},
      {R"("b": {"core_threads": 2}}})", "pool \"b\": max_threads (1) must not be below core_threads (2)"},
      {R"("b": {"threads": 2}}})", "pools.b.threads: unknown key"},
      {R"("b": []}})", "pools.b: must be an object"},
      {R"("c": {}}})", "pools.c: unknown pool; those watched are: a, b"},
      {R"("a": {}}})", "pools.a: is given twice"},
      {R"("b": {}}, "size": 1})", "size: unknown key"},
      {R"("b": {"core_threads": )", "after pools.b.core_threads: parse error at line 1"}};
  for (const auto& [ending, message] : endings) {
    write_file(file, R"({"pools": {"a": {"queue_capacity": 2}, )" + ending);
    INFO(ending);
    REQUIRE(complains_of(file + ": " + message));
    CHECK(a.settings().queue_capacity == 1U);
  }
}

TEST_CASE_METHOD(Watched, "a file of settings that is past a limit is refused") {
  const auto refusal_of = [&](const std::string& text) {
    write_file(file, text);
    return error_of([&] { watch(); });
  };
  CHECK(contains(refusal_of(std::string(100'000, '[')), "not an array"));
  CHECK(contains(refusal_of(R"({"pools": {"a": {"keep_alive": {"deeper": {}}}}})"), "not an object"));
  CHECK(contains(refusal_of(std::string((1 << 20) + 1, ' ')), "larger than 1 MiB"));
}

TEST_CASE_METHOD(Watched, "no beginning of a good file passes for one") {
  CHECK_THROWS_AS(watch(), ConfigError);
  const std::string text = with_capacity(123);
  for (std::size_t length = 0; length < text.size(); ++length) {
    write_file(file, text.substr(0, length));
    CHECK_THROWS_AS(watch(), ConfigError);
  }
  CHECK(a.settings().queue_capacity == unbounded);
}

TEST_CASE_METHOD(Watched, "a change of settings during shutdown is refused, and is in the history") {
  write_file(file, with_capacity(1));
  const ConfigWatcher watcher = watch();
  a.shutdown();
  write_file(file, with_capacity(2));
  CHECK(complains_of("pools.a: refused, because the pool is shutting down"));
  CHECK(a.settings().queue_capacity == 1U);
  CHECK(only(record::EventKind::reconfigure_refused, Onlooker().events()).size() == 1);
}

}  // namespace
}  // namespace poolstat::test
