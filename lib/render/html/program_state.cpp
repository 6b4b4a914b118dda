// The object that a thread waits on, and the variables that would end its wait.
#include <algorithm>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html/parts.hpp"

namespace poolstat::render::html {
namespace {

// How poolstat's executor waits is of no use to a reader, for the chain says what it waits for.
bool is_poolstats_own(const std::string& name) { return name.find("poolstat::") != std::string::npos; }

std::string value_of(const model::Variable& variable) {
  if (!variable.value) return "";
  switch (variable.kind) {
    case model::ValueKind::flag: return variable.value != 0 ? " = true" : " = false";
    case model::ValueKind::pointer: return variable.value != 0 ? " is set" : " is null";
    case model::ValueKind::size:
      return " has " + model::format_count(static_cast<std::uint64_t>(*variable.value), "item");
    default: return " = " + (variable.enumerator.empty() ? std::to_string(*variable.value) : variable.enumerator);
  }
}

std::string_view verb_of(model::UseKind kind) {
  switch (kind) {
    case model::UseKind::notifies_one: return "notified (one waiter)";
    case model::UseKind::notifies_all: return "notified (all waiters)";
    case model::UseKind::posts: return "signalled";
    case model::UseKind::sets: return "set";
    case model::UseKind::raises: return "raised";
    case model::UseKind::lowers: return "lowered";
    default: return "changed";
  }
}

std::string_view verb_of(model::TieKind kind) {
  switch (kind) {
    case model::TieKind::holds: return "goes on to unlock it";
    case model::TieKind::would_signal: return "goes on to signal it";
    case model::TieKind::would_write: return "goes on to write";
    case model::TieKind::has_promise: return "has its promise";
    default: return "uses the same object";
  }
}

void add_uses(Markup& rows, const std::vector<model::Use>& uses) {
  std::set<std::string> shown;
  for (const model::Use& use : uses) {
    const std::string text = std::string(verb_of(use.kind)) + " in " + model::fold_function(use.function);
    if (!shown.insert(text + model::format_site({use.file, use.line})).second) continue;
    rows.add(R"(<dd class="faint">{} )", text);
    rows.site({use.file, use.line});
    rows.add("</dd>");
  }
}

void add_object(Markup& rows, const model::WaitedObject& object) {
  if (object.name.empty() && object.kind == model::ObjectKind::other) return;
  rows.add("<dt>Waits on</dt><dd>{} <code>{}</code>",
           object.kind == model::ObjectKind::other ? "" : model::name_of(object.kind), object.name);
  if (!object.within.empty()) rows.add(" of <code>{}</code>", object.within);
  if (!object.promise.empty()) rows.add(", whose promise is <code>{}</code>", object.promise);
  if (object.value) rows.add(", which is {}", *object.value);
  if (object.missing) rows.add("; arrivals missing: {}", *object.missing);
  if (object.missing && object.expected) rows.add(" of {}", *object.expected);
  rows.add("</dd>");
  add_uses(rows, object.uses);
}

// A container stands for its size.
std::string operand(const model::ProgramState& state, const std::string& name) {
  const auto variable = std::ranges::find(state.variables, name, &model::Variable::name);
  return variable != state.variables.end() && variable->kind == model::ValueKind::size ? "size of " + name : name;
}

void add_conditions(Markup& rows, const model::ProgramState& state) {
  for (const model::ExitCondition& condition : state.until) {
    rows.add("<dt>{}</dt><dd>", &condition == &state.until.front() ? "Until" : "or until");
    for (const model::Comparison& test : condition.all_of) {
      if (&test != &condition.all_of.front()) rows.add(" and ");
      if (test.relation) {
        rows.add("<code>{} {} {}</code> ({} now)", operand(state, test.variable), model::name_of(*test.relation),
                 test.other.empty() ? std::to_string(test.constant) : operand(state, test.other),
                 test.holds ? "true" : "false");
      } else {
        rows.add("a test of <code>{}</code> passes", test.variable);
      }
    }
    rows.add("</dd>");
  }
}

void add_trend(Markup& rows, const model::Trend& trend) {
  if (trend.readings.size() < 2) return;
  const model::TrendReading &first = trend.readings.front(), &last = trend.readings.back();
  if (first.left == last.left || trend.is_relative) return;
  rows.add("<dt>Trend</dt><dd><code>{}</code> went from {} to {} while it was watched</dd>",
           trend.variable.empty() ? "what is left of its loop" : trend.variable, first.left, last.left);
}

void add_loop(Markup& rows, const ReportIndex& index, const model::ProgramState& state) {
  add_conditions(rows, state);
  for (const model::Variable& variable : state.variables) {
    if (!variable.value && variable.uses.empty()) continue;
    rows.add("<dt>Variable</dt><dd><code>{}{}</code>{}</dd>", variable.name, value_of(variable),
             variable.changed ? " (changing)" : "");
    add_uses(rows, variable.uses);
  }
  for (const model::Trend& trend : state.trends) add_trend(rows, trend);
  for (const model::Tie& tie : state.ties) {
    if (tie.tid == state.tid) continue;
    rows.add("<dt>Tied to</dt><dd>");
    index.add_link(rows, tie.tid);
    rows.add(", which {} <code>{}</code>{}</dd>", verb_of(tie.kind), tie.variable,
             tie.after_its_loop ? " after its own loop" : "");
  }
  if (state.if_woken != model::IfWoken::unknown && state.wait_address != 0 && !state.until.empty())
    rows.add("<dt>If woken</dt><dd>it would {}</dd>",
             state.if_woken == model::IfWoken::waits_again ? "wait again" : "go on");
}

}  // namespace

void add_program_state(Markup& page, const ReportIndex& index, const model::ProgramState& state, bool is_root) {
  if (state.object && is_poolstats_own(state.object->name)) return;
  Markup rows;
  if (state.object) add_object(rows, *state.object);
  if (!state.mutex.empty())
    rows.add("<dt>With mutex</dt><dd><code>{}</code>{}</dd>", state.mutex,
             state.mutex_is_held ? ", which is held" : "");
  const bool is_programs_loop = std::ranges::none_of(state.variables, is_poolstats_own, &model::Variable::name);
  if (is_programs_loop) add_loop(rows, index, state);
  if (rows.empty()) return;
  page.add(R"(<details class="state"{}><summary>Objects and values</summary><dl>)",
           is_root && is_programs_loop && !state.variables.empty() ? " open" : "");
  page.append(rows);
  page.add("</dl></details>");
}

}  // namespace poolstat::render::html
