#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "render/json.hpp"
#include "render/json_format.hpp"
#include "render/snapshot_fields.hpp"
#include "render/timeline.hpp"

namespace poolstat::render {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <class T>
OrderedJson json_of(const T& value, bool in_snapshot = false);

// A snapshot leaves out what is false, zero or empty, which is most of it.
template <class T>
bool is_blank(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, model::Span>) {
    return value == T{};
  } else if constexpr (is_vector<T> || std::is_same_v<T, std::string>) {
    return value.empty();
  } else {
    return false;
  }
}

class Writer {
 public:
  bool in_snapshot = false;
  OrderedJson object = OrderedJson::object();

  void field(const char* name, const auto& value) {
    if (!in_snapshot || !is_blank(value)) required(name, value);
  }
  void always(const char* name, const auto& value) { required(name, value); }
  void snapshot_only(const char* name, const auto& value) {
    if (in_snapshot) field(name, value);
  }
  void nullable(const char* name, const auto& value) { object[name] = json_of(value); }
  void required(const char* name, const auto& value) {
    if (OrderedJson json = json_of(value, in_snapshot); !json.is_null()) object[name] = std::move(json);
  }
  void ago(const char* name, record::Time time) { field(name, -time); }
  void ago(const char* name, const std::optional<record::Time>& time) {
    field(name, time ? std::optional(-*time) : time);
  }
  void id(const char* name, std::uint64_t value) {
    if (value != 0) field(name, std::to_string(value));
  }
  void group(const char* name, const auto& members) {
    Writer inner;
    members(inner);
    object[name] = std::move(inner.object);
  }
  template <class T>
  void last_and_rest(const char* last, const char* rest, const std::vector<T>& items) {
    object[last] = items.empty() ? OrderedJson() : json_of(items.back());
    if (items.size() > 1) field(rest, std::vector<T>(items.begin(), items.end() - 1));
  }
};

template <class T>
OrderedJson json_of(const T& value, bool in_snapshot) {
  if constexpr (is_optional<T>) {
    return value ? json_of(*value, in_snapshot) : OrderedJson();
  } else if constexpr (is_vector<T>) {
    OrderedJson items = OrderedJson::array();
    for (const auto& item : value) items.push_back(json_of(item, in_snapshot));
    return items;
  } else if constexpr (std::is_enum_v<T>) {
    return model::name_of(value);
  } else if constexpr (std::is_same_v<T, model::Span>) {
    return Seconds(value).count();
  } else if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>) {
    return value;
  } else {
    Writer writer{in_snapshot};
    writer.object.get_ref<OrderedJson::object_t&>().reserve(16);  // to grow, it would copy every member
    fields(writer, value);
    return std::move(writer.object);
  }
}

// In ASCII, so that a target's names are harmless on a terminal too.
std::string text_of(const OrderedJson& json, int indent) {
  return json.dump(indent, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const model::Report& report) {
  Writer writer;
  writer.object.get_ref<OrderedJson::object_t&>().reserve(16);
  writer.field("schema", report_format.schema());
  fields(writer, report);
  return text_of(writer.object, 2);
}

std::string to_json(const model::SavedSnapshot& saved) {
  Writer writer{.in_snapshot = true};
  writer.object.get_ref<OrderedJson::object_t&>().reserve(16);
  writer.field("schema", snapshot_format.schema());
  fields(writer, saved);
  return text_of(writer.object, -1);
}

std::string to_json(const std::vector<model::Process>& processes) {
  OrderedJson items = OrderedJson::array();
  for (const model::Process& process : processes) {
    items.push_back({{"pid", process.pid}, {"name", process.name}, {"pools", json_of(process.recording->pools)}});
  }
  return text_of({{"processes", std::move(items)}}, 2);
}

std::string to_json(const model::History& history) { return text_of({{"events", json_of(history.events)}}, 2); }

std::string to_json_lines(const model::History& history) {
  std::string lines;
  for (const record::Event& event : history.events) lines += text_of(json_of(event), -1);
  return lines;
}

std::string to_json(const std::vector<model::Explanation>& explanations) {
  OrderedJson items = OrderedJson::array();
  for (const model::Explanation& item : explanations) {
    items.push_back(
        {{"id", json_of(item.id)}, {"title", item.title}, {"meaning", item.meaning}, {"fixes", json_of(item.fixes)}});
  }
  return text_of({{"findings", std::move(items)}}, 2);
}

std::string to_trace(const model::History& history) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const Timeline timeline =
      timeline_of(history.events, {}, history.events.empty() ? record::Time{} : history.events.back().at);
  OrderedJson events = OrderedJson::array();
  const auto add = [&](const char* kind, model::Pid tid, const std::string& name, OrderedJson rest) {
    rest.update({{"ph", kind}, {"pid", history.pid}, {"tid", tid}, {"name", name}});
    events.push_back(std::move(rest));
  };
  const auto add_bars = [&](model::Pid tid, const std::vector<Bar>& bars) {
    for (const Bar& bar : bars)
      add("X", tid, bar.name,
          {{"ts", Microseconds(bar.from).count()},
           {"dur", Microseconds(bar.to - bar.from).count()},
           {"args", {{"end", bar.end}, {"from", bar.site}}}});
  };
  for (const auto& [tid, lane] : timeline.lanes) {
    add("M", tid, "thread_name", {{"args", {{"name", lane.name}}}});
    add_bars(tid, lane.bars);
    for (const Mark& mark : lane.marks) add("i", tid, mark.text, {{"ts", Microseconds(mark.at).count()}, {"s", "t"}});
  }
  // Suspensions overlap and are on no thread, so each is a pair of asynchronous events.
  for (const auto& [task, bar] : timeline.suspensions) {
    const auto add_edge = [&, id = std::to_string(task)](const char* kind, record::Time at, const Bar& span) {
      add(kind, Timeline::shutdown_lane, span.name,
          {{"cat", "suspended"},
           {"id", id},
           {"ts", Microseconds(at).count()},
           {"args", {{"end", span.end}, {"from", span.site}}}});
    };
    add_edge("b", bar.from, bar);
    add_edge("e", bar.to, bar);
  }
  return text_of({{"traceEvents", std::move(events)}}, -1);
}

std::string to_json(const model::Tally& tally) {
  OrderedJson causes = OrderedJson::array();
  for (const auto& [finding, files] : tally.causes) {
    causes.push_back({{"count", files.size()},
                      {"id", json_of(finding.id)},
                      {"severity", json_of(finding.severity)},
                      {"fingerprint", finding.fingerprint},
                      {"summary", finding.summary},
                      {"files", files}});
  }
  return text_of({{"reports", tally.reports}, {"unknown", tally.unknown}, {"causes", std::move(causes)}}, 2);
}

std::string as_utf8(std::string_view text) { return OrderedJson::parse(text_of(text, -1)).get<std::string>(); }

}  // namespace poolstat::render
