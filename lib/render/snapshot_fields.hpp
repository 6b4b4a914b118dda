// The JSON form of the types that only a saved snapshot has. json_fields.hpp describes the archives.
#pragma once

#include "render/json_fields.hpp"

namespace poolstat::render {

void fields(auto& archive, Is<record::Notifier> auto& notifier) {
  archive.field("tid", notifier.tid);
  archive.ago("seconds_ago", notifier.at);
}

void fields(auto& archive, Is<record::Wait> auto& wait) {
  archive.field("kind", wait.kind);
  archive.id("pool_id", wait.pool);
  archive.id("task_id", wait.task);
  archive.field("address", wait.object);
  archive.field("name", wait.name);
  archive.ago("began_seconds_ago", wait.since);
  archive.field("left_seconds", wait.deadline);
  archive.field("last_notifier", wait.last_notifier);
  archive.field("await_id", wait.await);
  site_fields(archive, wait.site);
}

void fields(auto& archive, Is<record::AwaitNode> auto& node) {
  archive.field("id", node.id);
  archive.field("kind", node.kind);
  archive.id("pool_id", node.pool);
  archive.id("task_id", node.task);
  archive.field("group", node.group);
  archive.field("targets", node.targets);
}

void fields(auto& archive, Is<record::Loop> auto& loop) {
  archive.id("id", loop.id);
  archive.field("left", loop.left);
}

void fields(auto& archive, Is<record::Thread> auto& slot) {
  archive.field("tid", slot.tid);
  archive.id("worker_of", slot.worker_of);
  archive.field("tasks", slot.tasks);
  archive.field("wait", slot.wait);
  archive.field("locks", slot.locks);
  archive.field("died", slot.died);
  archive.field("loop", slot.loop);
}

void fields(auto& archive, Is<model::WaitSample> auto& sample) {
  archive.required("stack", sample.stack);
  archive.field("wait", sample.wait);
  archive.field("count", sample.count);
  archive.field("visits", sample.visits);
  archive.field("send_queue_changed", sample.send_queue_changed);
}

void fields(auto& archive, Is<model::Thread> auto& thread) {
  archive.required("pid", thread.pid);
  archive.required("tid", thread.tid);
  archive.field("name", thread.name);
  archive.field("state", thread.state);
  archive.field("stack", thread.stack);
  archive.field("wait", thread.wait);
  archive.field("off_cpu_seconds", thread.off_cpu);
  archive.field("unchanged_during_sample", thread.unchanged_during_sample);
  archive.field("activity", thread.activity);
  archive.field("waits_seen", thread.waits_seen);
  archive.field("child_pids", thread.children);
  archive.field("recorded", thread.slot);
  archive.field("died", thread.died);
  archive.field("daemon", thread.daemon);
}

void fields(auto& archive, Is<model::TermSignal> auto& term) {
  archive.field("ignored", term.ignored);
  archive.field("caught", term.caught);
  archive.field("blocked", term.blocked);
  archive.field("pending", term.pending);
}

void fields(auto& archive, Is<model::WrittenText> auto& text) {
  archive.field("binary", text.is_binary);
  archive.field("lines", text.lines);
  archive.field("distinct_lines", text.distinct_lines);
  archive.field("worded_lines", text.worded_lines);
}

void fields(auto& archive, Is<model::FileProgress> auto& file) {
  archive.field("path", file.path);
  archive.field("bytes", file.bytes);
  archive.field("writing", file.writing);
  archive.field("appending", file.appending);
  archive.field("standard_stream", file.is_standard_stream);
  archive.field("text", file.text);
}

void fields(auto& archive, Is<model::WrittenFile> auto& file) {
  archive.field("path", file.path);
  archive.field("appending", file.appending);
  archive.field("standard_stream", file.is_standard_stream);
}

void fields(auto& archive, Is<model::Surroundings> auto& surroundings) {
  archive.field("parent", surroundings.parent);
  archive.field("start_ticks", surroundings.start_ticks);
  archive.field("orphan", surroundings.is_orphan);
  archive.field("handles_sigchld", surroundings.handles_sigchld);
  archive.field("title", surroundings.title);
  archive.field("program", surroundings.program);
  archive.field("deleted_directory", surroundings.deleted_directory);
  archive.field("error_stream", surroundings.error_stream);
  archive.field("written_files", surroundings.written_files);
  archive.field("sockets", surroundings.sockets);
  archive.field("further_commands", surroundings.further_commands);
}

void fields(auto& archive, Is<model::PendingWork> auto& work) {
  archive.field("kind", work.kind);
  archive.field("tid", work.tid);
  archive.always("count", work.count);
  archive.field("name", work.name);
  archive.field("place", work.place);
  archive.field("cancelled", work.is_cancelled);
  archive.field("due_in_seconds", work.due_in);
  archive.field("descriptor", work.descriptor);
  archive.field("child_pid", work.child);
}

void fields(auto& archive, Is<model::Runtime> auto& runtime) {
  archive.field("kind", runtime.kind);
  archive.field("version", runtime.version);
  archive.field("understood", runtime.is_understood);
  archive.field("finalizing", runtime.is_finalizing);
  archive.field("lock_held_seconds", runtime.lock_held_for);
  archive.field("pending", runtime.pending);
}

void fields(auto& archive, Is<model::Recording> auto& recording) {
  archive.field("pools", recording.pools);
  archive.field("hold_counters", recording.hold_counters);
  archive.field("dead_threads", recording.dead_threads);
  archive.field("lifecycle", recording.lifecycle);
  archive.field("events", recording.events);
  archive.field("awaits", recording.awaits);
  archive.field("loops", recording.loops);
}

void fields(auto& archive, Is<model::Process> auto& process) {
  archive.required("pid", process.pid);
  archive.field("name", process.name);
  archive.field("tracer", process.tracer);
  archive.field("forked", process.forked);
  archive.field("init", process.is_init);
  archive.field("ended", process.ended);
  archive.field("dead", process.dead);
  archive.field("must_exit", process.must_exit);
  archive.field("ended_after_term_seconds", process.ended_after_term);
  archive.field("term_signal", process.term_signal);
  archive.field("refusal", process.refusal);
  archive.field("incomplete", process.incomplete);
  archive.field("window_seconds", process.window);
  archive.field("threads", process.threads);
  archive.field("ended_tids", process.ended_threads);
  archive.field("program_states", process.states);
  archive.field("children", process.children);
  archive.field("earlier_child_pids", process.earlier_children);
  archive.field("files", process.files);
  archive.field("standard_streams_are_files", process.standard_streams_are_files);
  archive.field("surroundings", process.surroundings);
  archive.field("recording", process.recording);
  archive.field("earlier_recording", process.earlier_recording);
  archive.field("runtime", process.runtime);
}

void fields(auto& archive, Is<model::SavedSnapshot> auto& saved) {
  auto& snapshot = saved.snapshot;
  archive.field("view", saved.view);
  archive.field("exiting", saved.exiting);
  archive.field("source", snapshot.source);
  archive.field("taken_at", snapshot.taken_at);
  archive.field("threads_stopped", snapshot.threads_stopped);
  archive.field("longest_stop_seconds", snapshot.longest_stop);
  archive.field("unknowns", snapshot.unknowns);
  archive.required("processes", snapshot.processes);
  archive.field("stacks", snapshot.stacks);
}

}  // namespace poolstat::render
