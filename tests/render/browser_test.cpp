#include <unistd.h>

#include "support/catch.hpp"
#include "support/tool.hpp"

namespace poolstat::test {
namespace {

// Gives the page as the browser has it once its script has run.
std::string open_in_browser(const std::string& address, const Words& options = {}) {
  Words command{"chromium",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--user-data-dir=profile",
                "--dump-dom"};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  command.insert(command.end(), options.begin(), options.end());
  command.push_back("file://" + address);
  const Result result = run({command});
  INFO(result.errors);
  REQUIRE(result.status == 0);
  return result.output;
}

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += part.size()) ++count;
  return count;
}

TEST_CASE("the page has the chain, the timeline, the ledger and a search that works, in light and dark") {
  Child target({{sample_path("task_waits_for_lock")}});
  target.settle();
  const std::string page = target.folder() / "report.html";
  REQUIRE(run_tool({target.id(), "--html", page}).status == 1);

  const std::string whole = open_in_browser(page, {"--screenshot=" + target.folder() / "light.png"});
  CHECK(count_of(whole, R"(class="edge seen")") == 2);
  CHECK(count_of(whole, R"(class="thread root")") == 1);
  CHECK(count_of(whole, R"(class="bar running")") == 1);
  CHECK(count_of(whole, R"(class="mark stop-requested")") == 1);
  CHECK(contains(whole, ">1042<"));
  CHECK(count_of(whole, "<details") == 3);
  CHECK(count_of(whole, "hidden=") == 0);
  for (const char* outside : {"src=", "href=", "url(", "@import"}) CHECK_FALSE(contains(whole, outside));

  CHECK(count_of(open_in_browser(page + "#search=REFRESH_PRICES"), "hidden=") == 2);
  open_in_browser(page, {"--screenshot=" + target.folder() / "dark.png", "--blink-settings=preferredColorScheme=0"});
  CHECK(read_file(target.folder() / "dark.png").size() > 1000);
  CHECK((read_file(target.folder() / "dark.png") != read_file(target.folder() / "light.png")));
}

TEST_CASE("names from the target stay text in the page") {
  Child target({{sample_path("task_waits_for_lock")}});
  target.settle();
  std::string json = run_tool({target.id(), "--exiting", "--window", "100ms", "--json"}).output;
  for (const std::string name : {"charge-card", "refresher", "refresh_prices", "orders", "task_waits_for_"}) {
    const std::string markup = R"(\"'></title></script><marquee>{0}&lt;)";
    for (std::size_t at = 0; (at = json.find(name, at)) != std::string::npos;) json.replace(at, name.size(), markup);
  }
  write_file(target.folder() / "report.json", json);
  REQUIRE(run_tool({"report", target.folder() / "report.json", "--html", target.folder() / "report.html"}).status == 1);
  const std::string page = open_in_browser(target.folder() / "report.html");
  CHECK(count_of(page, "&lt;marquee&gt;{0}&amp;lt;") > 10);
  CHECK(count_of(page, "</marquee>") == 0);
}

}  // namespace
}  // namespace poolstat::test
