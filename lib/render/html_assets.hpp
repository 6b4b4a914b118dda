// The style and the script of the HTML view.
#pragma once

#include <string_view>

namespace poolstat::render {

inline constexpr std::string_view html_style = R"css(
:root { color-scheme: light dark; --page: #fff; --card: #f4f5f7; --ink: #1b1f24; --faint: #5d6670; --line: #cfd4da;
  --bad: #c2261f; --doubtful: #946200; --good: #1a7439; --bar: #4c7fc2; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171b; --card: #1f242a; --ink: #e5e8ec; --faint: #9aa4af; --line: #3b434c;
    --bad: #ff7b72; --doubtful: #e3b341; --good: #56c977; --bar: #5b8fd6; }
}
body { background: var(--page); color: var(--ink); font: 15px/1.45 system-ui, sans-serif; max-width: 70rem;
  margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.25rem; font-weight: 500; margin: .3rem 0; }
h2 { font-size: 1rem; margin: 1.6rem 0 .5rem; border-bottom: 1px solid var(--line); }
p { margin: .35rem 0; }
.faint { color: var(--faint); }
.stuck, .lost-work, .error { color: var(--bad); }
.unknown, .draining, .warning { color: var(--doubtful); }
.ok { color: var(--good); }
.chain { display: flex; flex-wrap: wrap; align-items: center; row-gap: .6rem; margin: .7rem 0; }
.thread { background: var(--card); border: 1px solid var(--line); border-radius: 6px; padding: .45rem .7rem;
  max-width: 15rem; font-size: .85rem; }
.thread.root { border: 2px solid var(--bad); }
.edge { position: relative; width: 8rem; margin: 0 .7rem 0 .2rem; padding: 0 .3rem .2rem; text-align: center;
  font-size: .8rem; border-bottom: 2px solid var(--faint); }
.edge.inferred { border-bottom-style: dashed; }
.edge::after { content: ""; position: absolute; right: -9px; bottom: -7px; border: 6px solid transparent;
  border-right: 0; border-left: 9px solid var(--faint); }
table { border-collapse: collapse; }
th, td { padding: .15rem 1rem .15rem 0; text-align: left; vertical-align: top; }
th { color: var(--faint); font-weight: 400; }
.ledger { display: block; overflow-x: auto; white-space: nowrap; font-size: .85rem; }
.ledger th, .ledger td { padding-right: .7rem; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.lanes { display: grid; grid-template-columns: max-content 1fr; gap: .25rem .8rem; font-size: .85rem; }
.lane { position: relative; height: 1.4rem; background: var(--card); }
.bar, .mark { position: absolute; top: 0; bottom: 0; }
.bar { min-width: 2px; background: var(--bar); color: var(--page); overflow: hidden; white-space: nowrap;
  text-indent: .4rem; box-shadow: -1px 0 var(--card); }
.bar.running { background: var(--doubtful); }
.bar.failed { background: var(--bad); }
.mark { width: 3px; top: -3px; bottom: -3px; background: var(--ink); }
.mark.stop-requested { background: var(--bad); }
.mark.stop-seen { background: var(--good); }
.axis { display: flex; justify-content: space-between; }
input { font: inherit; width: 100%; box-sizing: border-box; padding: .35rem .5rem; }
details { margin: .5rem 0; }
summary { cursor: pointer; }
details table { font: .8rem/1.35 ui-monospace, monospace; margin: .3rem 0 0 1.1rem; }
)css";

inline constexpr std::string_view html_script = R"js(
const search = document.getElementById('search');
function filter() {
  const wanted = search.value.toLowerCase();
  for (const group of document.querySelectorAll('details')) {
    group.hidden = !group.textContent.toLowerCase().includes(wanted);
    if (wanted) group.open = true;
  }
}
search.addEventListener('input', filter);
search.value = new URLSearchParams(location.hash.slice(1)).get('search') || '';
filter();
)js";

}  // namespace poolstat::render
