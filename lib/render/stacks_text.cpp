#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "model/format.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {
namespace {

using model::Frame;
using Frames = std::span<const Frame>;
using Rows = std::vector<std::vector<Cell>>;

constexpr std::size_t threads_named = 3, brief_frames = 6;

std::vector<Cell> row_of(const Frame& frame) {
  const std::string place =
      frame.file.empty() ? std::string(model::base_name(frame.module)) : model::format_site({frame.file, frame.line});
  return {{describe_call(frame), frame.application ? Tone::plain : Tone::faint}, {place, Tone::faint}};
}

bool is_same_call(const Frame& one, const Frame& other) {
  return one.module == other.module && one.offset == other.offset && one.function == other.function;
}

// Between interpreted frames the interpreter's own say nothing. The innermost ones show what the thread waits in.
std::vector<Frame> without_interpreter(Frames frames) {
  const auto first = std::ranges::find_if(frames, &Frame::is_interpreted);
  std::vector<Frame> kept(frames.begin(), first);
  std::copy_if(first, frames.end(), std::back_inserter(kept),
               [](const Frame& frame) { return frame.kind != model::FrameKind::runtime; });
  return kept;
}

Rows folded_rows(Frames all_frames) {
  const std::vector<Frame> shown = without_interpreter(all_frames);
  Frames frames(shown);
  Rows rows;
  while (!frames.empty()) {
    const auto run_of = [&](const auto& test) {
      return static_cast<std::size_t>(std::ranges::find_if_not(frames, test) - frames.begin());
    };
    const std::size_t repeats = run_of([&](const Frame& frame) { return is_same_call(frame, frames.front()); });
    const std::size_t std_frames = run_of(is_std_frame);
    const std::size_t run = std::max(repeats, std_frames) > 2 ? std::max(repeats, std_frames) : 1;
    // The last of a run of library frames is the one that the program called.
    rows.push_back(row_of(frames[run - 1]));
    if (run > 1)
      rows.back().push_back(
          {run == repeats ? fmt::format("x {}", run) : fmt::format("+ {} std:: frames", run - 1), Tone::faint});
    frames = frames.subspan(run);
  }
  return rows;
}

Rows brief_rows(Frames frames) {
  const auto own = std::ranges::find_if(frames, &Frame::application);
  Rows rows;
  if (own == frames.end()) {
    rows = folded_rows(frames);
  } else {
    std::vector<Frame> chosen;
    // The interpreter's frames lie between a Python function and what it called.
    const auto called = std::find_if(std::make_reverse_iterator(own), frames.rend(), [&](const Frame& frame) {
      return frame.kind != model::FrameKind::runtime || !own->is_interpreted();
    });
    if (called != frames.rend()) chosen.push_back(*called);
    std::copy_if(own, frames.end(), std::back_inserter(chosen), std::mem_fn(&Frame::application));
    rows = folded_rows(chosen);
  }
  if (rows.size() > brief_frames + 1) {
    rows.resize(brief_frames);
    rows.push_back({{"...", Tone::faint}});
  }
  return rows;
}

void add_heading(Page& page, const ThreadGroup& group, bool all) {
  const std::size_t shown = all ? group.size() : std::min(group.size(), threads_named);
  std::vector<std::string> names, notes;
  const auto note = [&](std::string text) {
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
  };
  for (const model::ReportedThread* thread : std::span(group).first(shown)) {
    names.push_back(describe_thread(*thread));
    for (const record::Task& task : thread->slot.tasks) note(describe_task(task));
    for (const record::HeldLock& lock : thread->slot.locks) note(describe_lock(lock));
    if (!thread->waits_for.empty()) note(describe_wait(*thread));
  }
  const model::ReportedThread& first = *group.front();
  const std::string count = group.size() > 1 ? fmt::format("{} threads: ", group.size()) : "";
  page.line({{fmt::format("{}{}{}", count, fmt::join(names, ", "), shown < group.size() ? ", ..." : ""), Tone::strong},
             {"  " + first.doing + (first.idle ? " (idle)" : "")},
             {group.size() == 1 && first.off_cpu ? ", off the CPU for " + model::format_duration(*first.off_cpu) : "",
              Tone::faint}});
  for (const std::string& text : notes) page.line("  " + text);
}

}  // namespace

std::string describe_call(const Frame& frame) {
  std::string name = frame.signal_trampoline ? "<signal handler called>" : model::format_frame(frame);
  if (!frame.entered_as.empty() && frame.function.empty())
    name += fmt::format(" (called as {})", model::fold_function(frame.entered_as));
  if (frame.inlined) name += " (inlined)";
  return name;
}

std::string describe_thread(const model::ReportedThread& thread) {
  return thread.who + (thread.daemon.value_or(false) ? " [daemon]" : "");
}

std::string describe_task(const record::Task& task) {
  return fmt::format("task \"{}\", from {}", task.name, model::format_site(task.site));
}

std::string describe_lock(const record::HeldLock& lock) {
  return fmt::format("holds lock {}{}, taken {} ago {}", lock.name, lock.shared ? " as a reader" : "",
                     model::format_duration(-lock.since), model::format_site(lock.site));
}

std::string describe_wait(const model::ReportedThread& thread) {
  const auto& owner = thread.wait.owner;
  return thread.waits_for +
         (owner && thread.wait.kind != model::WaitKind::join ? fmt::format(", held by thread {}", owner->tid) : "");
}

bool is_std_frame(const Frame& frame) {
  return !frame.application && model::fold_function(frame.function).starts_with("std::");
}

std::vector<ThreadGroup> group_threads(const model::Report& report) {
  std::vector<ThreadGroup> groups;
  std::map<std::pair<std::optional<std::size_t>, std::string_view>, std::size_t> indexes;
  for (const model::ReportedThread& thread : report.threads) {
    const auto [index, is_new] =
        indexes.try_emplace({thread.stack, thread.stack ? "" : std::string_view(thread.doing)}, groups.size());
    if (is_new) groups.emplace_back();
    groups[index->second].push_back(&thread);
  }
  return groups;
}

void add_thread_group(Page& page, const model::Report& report, const ThreadGroup& group, StackDetail detail) {
  page.gap();
  add_heading(page, group, detail == StackDetail::whole);
  if (!group.front()->stack) return;
  const model::Stack& stack = report.stacks.at(*group.front()->stack);
  Rows rows;
  switch (detail) {
    case StackDetail::brief: rows = brief_rows(stack.frames); break;
    case StackDetail::folded: rows = folded_rows(stack.frames); break;
    case StackDetail::whole: std::ranges::transform(stack.frames, std::back_inserter(rows), row_of); break;
  }
  if (detail != StackDetail::brief && stack.recovered) rows.push_back({{recovered_stack_note, Tone::faint}});
  if (detail != StackDetail::brief && !stack.complete) rows.push_back({{cut_stack_note, Tone::faint}});
  page.table(rows, "    ");
}

}  // namespace poolstat::render
