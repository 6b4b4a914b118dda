// A finding's chain from top to bottom, with the threads that wait for each step, and those that it may also wait for.
#include <algorithm>

#include "model/names.hpp"
#include "render/html/cycle.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {
namespace {

using model::Link;
using Pids = std::vector<model::Pid>;

class WaitGraph {
 public:
  WaitGraph(Markup& page, const ReportIndex& index, const model::Finding& finding)
      : page_(page), index_(index), finding_(finding), cycle_start_(find_cycle_start(index, finding.chain)) {
    for (const Link& link : finding.chain) drawn_.insert(link.tid);
  }

  void draw() {
    page_.add(R"(<ol class="chain{}">)", cycle_start_ ? " with-cycle" : "");
    for (std::size_t step = 0; step < finding_.chain.size(); ++step) {
      const Link& link = finding_.chain[step];
      const bool is_in_cycle = cycle_start_ && step >= *cycle_start_;
      page_.add(R"(<li class="step{}{}">)", is_in_cycle ? " in-cycle" : "", step == cycle_start_ ? " cycle-start" : "");
      add_node(link);
      add_neighbours(link);
      if (link.certainty) add_edge(link);
      page_.add("</li>\n");
    }
    page_.add("</ol>");
  }

 private:
  static constexpr std::size_t names_shown = 4, boxes_shown = 4, deepest = 3;

  void add_node(const Link& link) {
    const bool is_root = finding_.has_root_at(link) && finding_.severity != model::Severity::note;
    page_.add(R"(<div class="node{}"><p><b>)", is_root ? " root" : "");
    index_.add_link(page_, link.tid, link.who);
    page_.add("</b> {} ", link.doing);
    page_.site(link.site);
    if (is_root) page_.add(R"( <b class="tag {}">root cause</b>)", model::name_of(finding_.severity));
    page_.add("</p>");
    page_.paragraph(link.task);
    if (!link.task.empty() && index_.may_have_changed_task(link.tid)) page_.paragraph(two_moments_note, "moments");
    if (link.suspended) add_await_stack(page_, *link.suspended);
    if (!link.certainty) page_.paragraph(link.waits_for);
    if (link.state) add_program_state(page_, index_, *link.state, finding_.has_root_at(link));
    page_.add("</div>");
  }

  void add_edge(const Link& link) {
    const bool closes_cycle = &link == &finding_.chain.back();
    const std::string_view certainty = model::name_of(*link.certainty);
    page_.add(R"(<div class="edge {}{}"><p>{}{} <span class="tag">{}</span></p>)", certainty,
              closes_cycle ? " closing" : "", link.waits_for.empty() ? "waits" : link.waits_for,
              closes_cycle ? ", which closes the cycle" : "", certainty);
    if (closes_cycle) add_way_back(link);
    if (link.certainty == model::Certainty::inferred && !link.evidence.empty())
      page_.paragraph("The next thread is named because " + link.evidence + ".", "faint");
    page_.add("</div>");
  }

  void add_way_back(const Link& last) {
    if (!cycle_start_) return page_.paragraph("It waits for one of the steps above. The report does not say which.");
    const Link& target = finding_.chain[*cycle_start_];
    const model::ReportedThread* thread = index_.thread(last.tid);
    const bool is_lock = thread != nullptr && thread->wait.owner && thread->wait.kind != model::WaitKind::join;
    page_.add("<p>{} <b>", is_lock ? "It is held by" : "That leads back to");
    index_.add_link(page_, target.tid, target.who);
    page_.add("</b>{}.</p>", &target == &last ? " itself" : "");
  }

  void add_neighbours(const Link& link) {
    Markup boxes;
    if (!link.suspended) add_waiters(boxes, link.tid, 1);
    add_box(boxes, "out " + std::string(model::name_of(link.certainty.value_or(model::Certainty::inferred))),
            "The same wait may lead to", link.alternatives);
    if (const model::ReportedThread* thread = index_.thread(link.tid))
      add_box(boxes, "out seen", "It also joins", thread->wait.also_joins);
    if (&link == &finding_.chain.back()) {
      Pids untied = finding_.possibly_related;
      std::erase_if(untied, [&](model::Pid tid) { return drawn_.contains(tid); });
      add_box(boxes, "untied", "Possibly related, with no known tie:", untied);
    }
    if (boxes.empty()) return;
    page_.add(R"(<div class="neighbours">)");
    page_.append(boxes);
    page_.add("</div>");
  }

  // Threads that wait for the same thing share a box, and those that wait for them in turn are inside it.
  void add_waiters(Markup& boxes, model::Pid holder, std::size_t depth) {
    std::map<std::string_view, Pids> waits;
    for (const model::ReportedThread* waiter : index_.waiters_for(holder)) {
      if (drawn_.insert(waiter->tid).second) waits[waiter->waits_for].push_back(waiter->tid);
    }
    std::size_t count = 0;
    Pids rest;
    for (const auto& [wait, tids] : waits) {
      if (++count > boxes_shown) {
        rest.insert(rest.end(), tids.begin(), tids.end());
        continue;
      }
      boxes.add(R"(<div class="neighbour in seen"><p>)");
      add_names(boxes, tids);
      boxes.add("{} {}", tids.size() > 1 ? ": each" : "", wait);
      if (depth > 1) {  // No arrow shows whom these wait for.
        boxes.add(", and so waits for ");
        index_.add_link(boxes, holder);
      }
      boxes.add("</p>");
      for (std::size_t at = 0; depth < deepest && at < std::min(tids.size(), names_shown); ++at)
        add_waiters(boxes, tids[at], depth + 1);
      boxes.add("</div>");
    }
    add_box(boxes, "in seen", "Also waiting for it:", rest);
  }

  void add_box(Markup& boxes, std::string_view style, std::string_view label, const Pids& tids) const {
    if (tids.empty()) return;
    boxes.add(R"(<div class="neighbour {}"><p>{} )", style, label);
    add_names(boxes, tids);
    boxes.add("</p></div>");
  }

  void add_names(Markup& boxes, const Pids& tids) const {
    for (std::size_t at = 0; at < std::min(tids.size(), names_shown); ++at) {
      if (at > 0) boxes.add(", ");
      index_.add_link(boxes, tids[at]);
    }
    if (tids.size() > names_shown) boxes.add(" and {} more", tids.size() - names_shown);
  }

  Markup& page_;
  const ReportIndex& index_;
  const model::Finding& finding_;
  std::optional<std::size_t> cycle_start_;
  std::set<model::Pid> drawn_;
};

}  // namespace

void add_await_stack(Markup& page, const record::SuspendedGroup& group) {
  for (const std::string& frame : describe_await_stack(group, group.stack.size())) page.paragraph(frame, "awaiter");
}

void add_wait_graph(Markup& page, const ReportIndex& index, const model::Finding& finding) {
  WaitGraph(page, index, finding).draw();
}

}  // namespace poolstat::render::html
