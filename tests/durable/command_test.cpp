// poolstat jobs, on either store.
#include <nlohmann/json.hpp>

#include "durable/fixture.hpp"
#include "support/catch.hpp"

namespace poolstat::test {
namespace {

using Json = nlohmann::json;

// A store with one done, one dead and one pending job.
class CommandFixture : public QueueFixture {
 public:
  CommandFixture() {
    Executor pool(threads(1));
    JobQueue queue(pool, store->name(), options());
    queue.handle("mail", [](const Job& given) {
      if (given.key == "bad") throw std::runtime_error("no such\x1b[2J mailbox");
    });
    for (const Job& one :
         {Job{"mail", "good", "h\xc3\xa9llo"}, Job{"mail", "bad", "\xff\x01"}, Job{"fax", "\x1b]0;\xff"}})
      queue.enqueue(one);
    queue.start();
    wait_for("mail", "good", "done 1");
    wait_for("mail", "bad", "dead 3");
  }

  Result command(Words words) {
    words.insert(words.begin(), {TOOL, "jobs", store->name()});
    return run({.command = words});
  }
  Json json(Words words) {
    words.emplace_back("--json");
    return Json::parse(command(words).output);
  }
};

TEST_CASE_METHOD(CommandFixture, "poolstat jobs lists and shows, with nothing that a terminal would obey") {
  const Json all = json({"list"});
  REQUIRE(all.size() == 3);
  CHECK(all[1]["type"] == "mail");
  CHECK(all[1]["key"] == "bad");
  CHECK(all[1]["state"] == "dead");
  CHECK(all[1]["attempts"] == 3);
  CHECK(json({"list", "mail"}).size() == 2);
  CHECK(json({"list", "--state", "pending"}).at(0)["type"] == "fax");
  CHECK(json({"list", "--older-than", "7d"}) == Json::array());
  CHECK(json({"show", "mail", "good"})["payload"] == "h\xc3\xa9llo");
  CHECK(json({"show", "mail", "bad"})["payload_hex"] == "ff01");

  const std::string list = command({"list"}).output;
  const std::string shown = command({"show", "mail", "bad"}).output;
  CHECK(contains(list, "1 pending, 1 done, 1 dead."));
  CHECK(contains(shown, "no such\\x1b[2J mailbox"));
  CHECK_FALSE(contains(list + shown, "\x1b"));
}

TEST_CASE_METHOD(CommandFixture, "poolstat jobs retries and purges only what it is told to") {
  CHECK(contains(command({"purge", "mail", "bad"}).errors, "add --state dead"));
  CHECK(command({"retry", "mail", "good"}).status == 3);
  CHECK(command({"purge"}).output == "1 job purged.\n");
  CHECK(json({"retry"}) == Json{{"retried", 1}});
  CHECK(standing("mail", "bad") == "pending 0");
  CHECK(json({"purge", "fax", "--state", "pending"}) == Json{{"purged", 1}});

  for (const Words& wrong : {Words{"frob"}, Words{"show", "mail"}, Words{"list", "--state", "asleep"},
                             Words{"purge", "--state", "running"}}) {
    CHECK(command(wrong).status == 2);
  }
  CHECK(command({"show", "mail", "good"}).status == 3);
  const ScopedFolder folder;
  CHECK(run({.command = {TOOL, "jobs", folder / "typo.db", "list"}}).status == 3);
  CHECK(std::filesystem::is_empty(folder.path()));
  CHECK_FALSE(contains(run({.command = {TOOL, "jobs", "list", "postgresql://me:secret@/shop"}}).errors, "secret"));
}

}  // namespace
}  // namespace poolstat::test
