#include "diagnose/findings.hpp"

#include <algorithm>
#include <set>

#include "diagnose/finding.hpp"
#include "diagnose/rules/runtime_causes.hpp"
#include "diagnose/text/headline.hpp"
#include "diagnose/text/operator_steps.hpp"

namespace poolstat::diagnose {
namespace {

// In the order of FindingId, which is the order of precedence.
const std::vector<Rule>& all_rules() {
#define POOLSTAT_MAKE_RULE(enumerator, name) rules::enumerator(),
  static const std::vector<Rule> all = {POOLSTAT_FOR_EACH_FINDING(POOLSTAT_MAKE_RULE)};
#undef POOLSTAT_MAKE_RULE
  return all;
}

FindingId id_of(const Rule& rule) { return static_cast<FindingId>(&rule - all_rules().data()); }

// Which findings lead the report, among those of one severity.
enum class Rank : std::uint8_t {
  before_the_chains,
  proven_exit,
  explained_exit,
  proven_elsewhere,  // A deadlock that no chain leads to is the likeliest reason for a wait that is not explained.
  unexplained_exit,
  task_on_a_chain,
  beside_the_chains,
};

Rank rank_of(const Analysis& analysis, const Chain& chain) {
  if (chain.start == Start::none) return Rank::proven_elsewhere;
  if (chain.outlook == Outlook::proven) return Rank::proven_exit;
  if (const AwaitNode* end = chain.end_await())
    return analysis.progress_of(*end).state == AwaitState::pending ? Rank::unexplained_exit : Rank::explained_exit;
  const Thread* last = chain.last_thread();
  if (last == nullptr || chain.cycle_from || chain.end_pool() != nullptr || !last->slot.tasks.empty())
    return Rank::explained_exit;
  const Awaits what = analysis.wait(*last).what;
  const bool main_merely_waits = last->tid == last->pid && (what == Awaits::time || what == Awaits::signal);
  const bool is_unexplained = (what == Awaits::event || main_merely_waits) && chain.find({Awaits::lock}) == nullptr;
  return is_unexplained ? Rank::unexplained_exit : Rank::explained_exit;
}

class Collector {
 public:
  explicit Collector(const Analysis& analysis) : analysis_(analysis) {}

  // A chain gives one finding, by the first rule that fits it.
  void judge(const Chain& chain) {
    const auto applies = [&](const Rule& rule) {
      return rule.for_draining == (chain.outlook == Outlook::draining) &&
             (chain.end_await() == nullptr || rule.for_awaits) && (chain.start != Start::none || rule.without_exit);
    };
    add_first_that_fits(chain, applies, rank_of(analysis_, chain));
  }

  // A task is flagged whether or not it is what its chain comes down to.
  void flag_unanswered_stops(const Chain& chain) {
    for (const Step& step : chain.steps) {
      if (step.thread == nullptr || unanswered_stop(*step.thread) == nullptr) continue;
      add_first_that_fits(
          chain.ending_at(step), [](const Rule& rule) { return rule.for_any_task; }, Rank::task_on_a_chain);
    }
  }

  // The parts of an exit that make progress are beside the point while another part does not.
  void drop_notes_on_progress() {
    const auto is_note = [](const Ranked& entry) { return rule_for(entry.finding.id).for_draining; };
    if (std::ranges::any_of(ranked_, [&](const Ranked& entry) { return !is_note(entry); }))
      std::erase_if(ranked_, is_note);
  }

  void judge_processes(bool only_lost_work) {
    Findings earlier;
    for (const Ranked& entry : ranked_) earlier.push_back(entry.finding);
    for (const Rule& rule : all_rules()) {
      if (rule.on_process == nullptr || (only_lost_work && !rule.is_lost_work)) continue;
      for (const model::Process* process : analysis_.subjects()) {
        for (model::Finding& finding : rule.on_process(analysis_, *process, earlier)) {
          const bool leads = finding.severity == Severity::error && rule.leads != nullptr && rule.leads(analysis_);
          finding.id = id_of(rule);
          conclude(finding, nullptr, "");
          ranked_.push_back({std::move(finding), leads ? Rank::before_the_chains : Rank::beside_the_chains});
        }
      }
    }
  }

  AllFindings take() && {
    std::ranges::stable_sort(ranked_, {}, [](const Ranked& entry) {
      return std::tuple(entry.finding.severity, entry.rank, entry.finding.id, entry.is_inferred);
    });
    AllFindings all{.is_inconclusive = is_inconclusive_};
    for (Ranked& entry : ranked_) {
      if (entry.is_of_exit && !all.exit_summary) all.exit_summary = entry.finding.summary;
      all.findings.push_back(std::move(entry.finding));
    }
    return all;
  }

 private:
  struct Ranked {
    model::Finding finding;
    Rank rank = Rank::beside_the_chains;
    bool is_inferred = false, is_of_exit = false;
  };

  void conclude(model::Finding& finding, const Chain* chain, const std::string& opening) const {
    if (finding.severity == Severity::error || !finding.now.empty())
      finding.now = what_to_do_now(analysis_, chain, finding);
    fit_headline(finding.summary, finding.details, opening);
  }

  // What the operator can do depends on the chain's root cause, and not on the task that is held up by it.
  void follow_earlier_advice(model::Finding& finding) const {
    const auto earlier = std::ranges::find_if(ranked_, [&](const Ranked& other) {
      return !other.finding.now.empty() && finding.root_tid &&
             std::ranges::count(other.finding.chain, *finding.root_tid, &model::Link::tid) > 0;
    });
    if (earlier != ranked_.end() && !finding.now.empty()) finding.now = earlier->finding.now;
  }

  void add_first_that_fits(const Chain& chain, const auto& applies, Rank rank) {
    for (const Rule& rule : all_rules()) {
      auto cause = rule.on_chain != nullptr && applies(rule) ? rule.on_chain(analysis_, chain) : std::nullopt;
      if (!cause) continue;
      if (!cause->identity.empty() && !identities_.emplace(id_of(rule), cause->identity).second) return;
      if (chain.end_await() == nullptr) put_in_language(analysis_, chain, id_of(rule), *cause);
      const bool may_be_work = chain.untied_work != nullptr && !cause->is_conclusive;
      is_inconclusive_ = is_inconclusive_ || cause->is_doubtful;
      model::Finding finding = finding_of(analysis_, chain, id_of(rule), std::move(*cause));
      if (may_be_work && finding.severity == Severity::error && !rule.for_any_task) {
        withhold_verdict(analysis_, *chain.untied_work, finding);
        is_inconclusive_ = true;
      }
      const Thread* last = chain.cycle_from || chain.end_await() != nullptr ? nullptr : chain.last_thread();
      const auto doubtful = last != nullptr ? find_convergence(analysis_, *last, TrendMeaning::doubtful) : std::nullopt;
      if (doubtful && doubtful->time_left <= time_allowed(analysis_) && finding.severity == Severity::error &&
          !rule.for_any_task) {
        withhold_verdict(*doubtful, finding);
        is_inconclusive_ = true;
      }
      if (const auto left = grace_period_left(analysis_, chain); left && finding.severity == Severity::error) {
        withhold_verdict(analysis_, *chain.steps.front().thread, *left, finding);
        is_inconclusive_ = true;
      }
      conclude(finding, &chain, rank != Rank::task_on_a_chain ? opening_of(analysis_, chain) : "");
      if (rank == Rank::task_on_a_chain) follow_earlier_advice(finding);
      const bool is_of_exit = chain.start != Start::none && id_of(rule) != FindingId::shutdown_not_requested;
      ranked_.push_back({std::move(finding), rank, chain.is_inferred(), is_of_exit});
      return;
    }
  }

  const Analysis& analysis_;
  std::vector<Ranked> ranked_;
  std::set<std::pair<FindingId, std::string>> identities_;
  bool is_inconclusive_ = false;
};

}  // namespace

const Rule& rule_for(FindingId id) { return all_rules().at(static_cast<std::size_t>(id)); }

AllFindings find_all(const Analysis& analysis, const Chains& chains) {
  Collector collector(analysis);
  for (const Chain& chain : chains.exits) collector.judge(chain);
  collector.drop_notes_on_progress();
  for (const Chain& chain : chains.exits) collector.flag_unanswered_stops(chain);
  for (const Chain& chain : chains.proven) collector.judge(chain);
  for (const Thread& thread : analysis.target().threads) collector.flag_unanswered_stops(chain_of(thread));
  collector.judge_processes(false);
  return std::move(collector).take();
}

AllFindings find_proven(const Analysis& analysis, const Chains& chains) {
  Collector collector(analysis);
  for (const std::vector<Chain>* list : {&chains.exits, &chains.proven}) {
    for (const Chain& chain : *list) {
      if (chain.outlook == Outlook::proven && chain.is_deadlock) collector.judge(chain);
    }
  }
  return std::move(collector).take();
}

Findings find_lost_work(const Analysis& analysis) {
  Collector collector(analysis);
  collector.judge_processes(true);
  return std::move(collector).take().findings;
}

}  // namespace poolstat::diagnose
