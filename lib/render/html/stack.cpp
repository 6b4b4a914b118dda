// One stack. Recursion is folded, and the frames that say little are hidden until they are asked for.
#include <algorithm>
#include <set>
#include <span>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {
namespace {

struct FrameRow {
  const model::Frame* frame = nullptr;
  std::string call;
  bool is_minor = false;
  std::string folded;  // The minor frames just before it: "4 std:: frames".
};

bool is_executor_frame(const model::Frame& frame) {
  return !frame.application && model::fold_function(frame.function).starts_with("poolstat::detail::");
}

// The last of a run of a library's frames is the one that was called from outside it, so that one stays.
void fold_runs(std::vector<FrameRow>& rows, bool (*is_in_library)(const model::Frame&), const std::string& noun) {
  for (std::size_t start = 0, end = 0; start < rows.size(); start = ++end) {
    while (end < rows.size() && is_in_library(*rows[end].frame)) ++end;
    if (end - start <= 2) continue;
    for (std::size_t at = start; at + 1 < end; ++at) rows[at].is_minor = true;
    rows[end - 1].folded = std::to_string(end - start - 1) + " " + noun;
  }
}

std::vector<FrameRow> rows_of(const std::vector<model::Frame>& frames) {
  std::vector<FrameRow> rows;
  bool is_interpreted = false;
  for (const model::Frame& frame : frames) {
    // Between interpreted frames the interpreter's own say nothing. The innermost ones show what the thread waits in.
    rows.push_back({&frame, describe_call(frame), is_interpreted && frame.kind == model::FrameKind::runtime});
    is_interpreted = is_interpreted || frame.is_interpreted();
  }
  fold_runs(rows, is_std_frame, "std:: frames");
  fold_runs(rows, is_executor_frame, "frames of poolstat");
  return rows;
}

struct Recursion {
  std::size_t period = 1, rounds = 1;
};

// The longest run at the start of `rows` in which the same calls come round three times or more.
Recursion find_recursion(std::span<const FrameRow> rows) {
  constexpr std::size_t longest_period = 24, fewest_rounds = 3;
  Recursion best;
  for (std::size_t period = 1; period <= longest_period && period * fewest_rounds <= rows.size(); ++period) {
    std::size_t end = period;
    while (end < rows.size() && rows[end].call == rows[end - period].call) ++end;
    const std::size_t rounds = end / period;
    const bool is_worth_it = rounds >= fewest_rounds && !std::ranges::all_of(rows.first(period), &FrameRow::is_minor);
    // A multiple of a period that has been found adds nothing.
    if (is_worth_it && rounds * period >= best.rounds * best.period + period) best = {period, rounds};
  }
  return best;
}

void add_frame(Markup& page, const FrameRow& row) {
  constexpr std::size_t signature_limit = 300;
  const model::Frame& frame = *row.frame;
  page.add(R"(<li class="frame{}{}"><span)", frame.application ? " own" : "", row.is_minor ? " minor" : "");
  if (!frame.function.empty() && frame.function != row.call)
    page.add(R"( title="{}")", model::shortened(frame.function, signature_limit));
  page.add(">{}", row.call);
  if (frame.is_interpreted()) page.add(R"( <i class="tag">{}</i>)", model::name_of(frame.kind));
  if (!row.folded.empty()) page.add(R"( <i class="folded">+ {}</i>)", row.folded);
  page.add("</span> ");
  if (frame.file.empty()) {
    page.add(R"(<span class="site">{}</span> <span class="path">{}</span></li>)", model::base_name(frame.module),
             frame.module);
    return;
  }
  page.site({frame.file, frame.line});
  page.add(R"( <span class="path">)");
  page.sentence(frame.file + ":" + std::to_string(frame.line) + (frame.module.empty() ? "" : " in " + frame.module));
  page.add("</span></li>");
}

// Shows one round. A later round adds only the calls that were made from another line.
void add_recursion(Markup& page, std::span<const FrameRow> rows, const Recursion& recursion) {
  page.add(R"(<li class="recursion"><i>Recursion: {} rounds, {} frames in all</i><ol>)", recursion.rounds, rows.size());
  std::set<std::string> shown;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const FrameRow& row = rows[at];
    const bool is_new =
        shown.insert(row.call + " " + row.frame->file + row.frame->module + std::to_string(row.frame->line)).second;
    if (is_new || at < recursion.period) add_frame(page, row);
  }
  page.add("</ol></li>");
}

}  // namespace

void add_stack(Markup& page, const model::Stack& stack) {
  const std::vector<FrameRow> all_rows = rows_of(stack.frames);
  page.add(R"(<ol class="stack">)");
  for (std::span<const FrameRow> rows(all_rows); !rows.empty();) {
    const Recursion recursion = find_recursion(rows);
    const std::size_t length = recursion.period * recursion.rounds;
    if (length > 1) {
      add_recursion(page, rows.first(length), recursion);
    } else {
      add_frame(page, rows.front());
    }
    rows = rows.subspan(length);
  }
  if (stack.recovered) page.item(recovered_stack_note, "faint");
  if (!stack.complete) page.item(cut_stack_note, "warning");
  page.add("</ol>");
}

}  // namespace poolstat::render::html
