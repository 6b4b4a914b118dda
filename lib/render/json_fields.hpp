// The JSON form of each type, stated once for writing and for reading.
//
// An archive offers field(name, value), which is left out if it has no value, and these kinds of it: required();
// nullable(), which is written all the same; ago() for a time in the past; id() for a number too large for some JSON
// readers; group() for members that form an object of their own; last_and_rest() for a list whose last item matters
// most. A snapshot also leaves out a field that is false, zero or empty, so one with another default takes always().
// snapshot_only() is for what diagnosis needs and a report leaves out.
#pragma once

#include <concepts>
#include <type_traits>

#include "model/report.hpp"

namespace poolstat::render {

// The value is const for writing, and not for reading.
template <class Value, class T>
concept Is = std::same_as<std::remove_const_t<Value>, T>;

void site_fields(auto& archive, auto& site) {
  archive.field("file", site.file);
  archive.field("line", site.line);
}

// For a field that most objects do not need, and that a report therefore leaves out too.
template <class Value>
void rare_field(auto& archive, const char* name, Value& value) {
  if (!std::is_const_v<Value> || value != Value{}) archive.field(name, value);
}

void fields(auto& archive, Is<model::Frame> auto& frame) {
  archive.field("function", frame.function);
  site_fields(archive, frame);
  archive.field("inlined", frame.inlined);
  archive.field("module", frame.module);
  archive.field("build_id", frame.build_id);
  archive.field("offset", frame.offset);
  archive.field("function_offset", frame.function_offset);
  archive.field("entered_as", frame.entered_as);
  archive.field("signal_trampoline", frame.signal_trampoline);
  archive.field("application", frame.application);
  rare_field(archive, "kind", frame.kind);
}

void fields(auto& archive, Is<model::Stack> auto& stack) {
  archive.field("frames", stack.frames);
  archive.field("complete", stack.complete);
  archive.field("recovered", stack.recovered);
}

void fields(auto& archive, Is<model::Owner> auto& owner) {
  archive.field("pid", owner.pid);
  archive.field("tid", owner.tid);
  archive.field("state", owner.state);
}

void fields(auto& archive, Is<model::Peer> auto& peer) {
  archive.field("pid", peer.pid);
  archive.field("name", peer.name);
  archive.field("descriptor", peer.descriptor);
}

void fields(auto& archive, Is<model::Descriptor> auto& descriptor) {
  archive.field("number", descriptor.number);
  archive.field("kind", descriptor.kind);
  archive.field("name", descriptor.name);
  archive.field("remote", descriptor.remote);
  archive.field("listening", descriptor.listening);
  archive.snapshot_only("datagrams", descriptor.datagrams);
  archive.field("unread", descriptor.unread);
  archive.field("unsent", descriptor.unsent);
  archive.field("peers", descriptor.peers);
}

void fields(auto& archive, Is<model::Wait> auto& wait) {
  archive.field("kind", wait.kind);
  archive.field("call", wait.call);
  archive.field("address", wait.address);
  archive.field("name", wait.name);
  archive.field("owner", wait.owner);
  archive.field("readers", wait.readers);
  archive.field("timed", wait.timed);
  archive.field("timeout_seconds", wait.timeout);
  archive.field("left_seconds", wait.time_left);
  archive.field("descriptors", wait.descriptors);
  archive.field("descriptor_count", wait.descriptor_count);
  archive.field("children", wait.children);
  archive.field("kernel_function", wait.kernel_function);
  rare_field(archive, "type", wait.type);
  rare_field(archive, "also_joins", wait.also_joins);
}

void fields(auto& archive, Is<model::Activity> auto& activity) {
  archive.field("runnable_seconds", activity.runnable);
  archive.field("wakeups", activity.wakeups);
  archive.field("bytes_read", activity.bytes_read);
  archive.field("bytes_written", activity.bytes_written);
  archive.field("same_wait", activity.same_wait);
  archive.snapshot_only("queuing_seconds", activity.queuing);
  archive.snapshot_only("write_calls", activity.write_calls);
  archive.snapshot_only("bytes_stored", activity.bytes_stored);
  archive.snapshot_only("never_slept", activity.never_slept);
}

void fields(auto& archive, Is<record::Task> auto& task) {
  archive.field("name", task.name);
  archive.field("detail", task.detail);
  site_fields(archive, task.site);
  archive.id("id", task.id);
  archive.id("pool_id", task.pool);
  archive.ago("started_seconds_ago", task.started_at);
  archive.ago("stop_requested_seconds_ago", task.stop_requested_at);
  archive.ago("stop_seen_seconds_ago", task.stop_seen_at);
  archive.field("run_limit_seconds", task.run_limit);
  archive.field("checks_unwatched", task.checks_unwatched);
  archive.field("protected", task.is_protected);
}

void fields(auto& archive, Is<record::HeldLock> auto& lock) {
  archive.field("name", lock.name);
  archive.field("address", lock.object);
  archive.field("shared", lock.shared);
  site_fields(archive, lock.site);
  archive.ago("taken_seconds_ago", lock.since);
}

void fields(auto& archive, Is<model::ReportedThread> auto& thread) {
  archive.field("pid", thread.pid);
  archive.field("tid", thread.tid);
  archive.field("name", thread.name);
  archive.field("state", thread.state);
  archive.nullable("stack", thread.stack);
  archive.last_and_rest("task", "outer_tasks", thread.slot.tasks);
  archive.field("locks", thread.slot.locks);
  archive.field("who", thread.who);
  archive.field("doing", thread.doing);
  archive.field("waits_for", thread.waits_for);
  archive.field("idle", thread.idle);
  archive.field("daemon", thread.daemon);
  archive.field("wait", thread.wait);
  archive.field("off_cpu_seconds", thread.off_cpu);
  archive.field("activity", thread.activity);
  rare_field(archive, "child_pids", thread.children);
}

void fields(auto& archive, Is<record::Ledger> auto& ledger) {
  archive.field("submitted", ledger.submitted);
  archive.field("completed", ledger.completed);
  archive.field("active", ledger.active);
  archive.field("queued", ledger.queued);
  archive.always("balanced", ledger.balanced);
  archive.field("succeeded", ledger.succeeded);
  archive.field("failed", ledger.failed);
  archive.field("interrupted", ledger.interrupted);
  archive.field("cancelled", ledger.cancelled);
  archive.field("discarded", ledger.discarded);
  archive.field("returned", ledger.returned);
  archive.field("rejected", ledger.rejected);
  archive.field("abandoned", ledger.abandoned);
  archive.field("delayed", ledger.delayed);
  archive.field("in_transit", ledger.in_transit);
  rare_field(archive, "suspended", ledger.suspended);
}

void fields(auto& archive, Is<record::TaskGroup> auto& group) {
  archive.field("name", group.name);
  site_fields(archive, group.site);
  archive.field("count", group.count);
  archive.ago("oldest_seconds_ago", group.oldest_submitted_at);
  archive.field("queue_limit_seconds", group.queue_limit);
  archive.field("due_in_seconds", group.next_due_at);
}

void fields(auto& archive, Is<record::AwaitSite> auto& frame) {
  archive.field("function", frame.function);
  site_fields(archive, frame.site);
}

void fields(auto& archive, Is<record::SuspendedGroup> auto& group) {
  archive.field("name", group.name);
  site_fields(archive, group.site);
  archive.field("count", group.count);
  archive.ago("oldest_seconds_ago", group.since);
  archive.field("coroutine", group.is_coroutine);
  archive.field("protected", group.is_protected);
  archive.field("stop_requested", group.stop_requested);
  archive.field("stack", group.stack);
  rare_field(archive, "frames_left_out", group.frames_left_out);
  archive.field("awaits", group.awaits);
  rare_field(archive, "awaited_name", group.awaited_name);
  rare_field(archive, "awaited_file", group.awaited_site.file);
  rare_field(archive, "awaited_line", group.awaited_site.line);
  archive.id("awaited_pool_id", group.awaited_pool);
  archive.field("wakes_in_seconds", group.wakes_at);
}

void fields(auto& archive, Is<record::LateFeeder> auto& feeder) {
  archive.id("pool_id", feeder.from);
  archive.field("tasks", feeder.tasks);
}

void fields(auto& archive, Is<record::Rejections> auto& rejections) {
  archive.field("saturated", rejections.saturated);
  archive.field("shut_down", rejections.shut_down);
  archive.field("no_thread", rejections.no_thread);
}

void fields(auto& archive, Is<record::Histogram::Bucket> auto& bucket) {
  archive.field("from_seconds", bucket.from);
  archive.field("to_seconds", bucket.to);
  archive.field("count", bucket.count);
}

void fields(auto& archive, Is<record::Histogram> auto& histogram) {
  archive.field("count", histogram.count);
  archive.field("total_seconds", histogram.total);
  archive.field("buckets", histogram.buckets);
}

void fields(auto& archive, Is<record::Pool> auto& pool) {
  archive.field("name", pool.name);
  archive.field("state", pool.state);
  archive.field("ledger", pool.ledger);
  archive.field("pid", pool.pid);
  archive.id("id", pool.id);
  archive.field("probe", pool.is_probe);
  archive.field("threads", pool.threads);
  archive.field("core_threads", pool.core_threads);
  archive.field("max_threads", pool.max_threads);
  archive.field("queue_capacity", pool.queue_capacity);
  archive.field("thread_start_failures", pool.thread_start_failures);
  archive.ago("shutdown_seconds_ago", pool.shutdown_at);
  archive.ago("stop_seconds_ago", pool.stop_at);
  archive.field("drain_left_seconds", pool.drain_deadline);
  archive.field("queued", pool.queued);
  archive.field("delayed", pool.delayed);
  if (!std::is_const_v<std::remove_reference_t<decltype(pool)>> || !pool.suspended.empty())
    archive.field("suspended", pool.suspended);
  archive.field("abandoned", pool.abandoned);
  archive.field("discarded", pool.discarded);
  archive.snapshot_only("terminated_at_seconds", pool.terminated_at);
  archive.snapshot_only("late_feeders", pool.late_feeders);
  archive.snapshot_only("destroyed", pool.destroyed);
  archive.snapshot_only("rejections", pool.rejections);
  archive.snapshot_only("queue_time", pool.queue_time);
  archive.snapshot_only("run_time", pool.run_time);
  archive.snapshot_only("stop_time", pool.stop_time);
  archive.snapshot_only("drain_timeouts", pool.drain_timeouts);
  archive.snapshot_only("cancel_timeouts", pool.cancel_timeouts);
}

void fields(auto& archive, Is<record::Hold> auto& hold) {
  archive.field("detail", hold.detail);
  site_fields(archive, hold.site);
  archive.field("tid", hold.tid);
  archive.ago("taken_seconds_ago", hold.since);
}

void fields(auto& archive, Is<record::HoldCounter> auto& counter) {
  archive.field("name", counter.name);
  archive.field("pid", counter.pid);
  archive.field("count", counter.count);
  archive.field("holds", counter.holds);
  archive.snapshot_only("address", counter.object);
  archive.snapshot_only("released", counter.released);
}

void fields(auto& archive, Is<record::Event> auto& event) {
  archive.field("seconds", event.at);
  archive.field("kind", event.kind);
  archive.field("tid", event.tid);
  archive.field("pool", event.pool_name);
  archive.id("task_id", event.task);
  archive.field("name", event.name);
  site_fields(archive, event.site);
  archive.field("outcome", event.outcome);
  archive.field("state", event.state);
  archive.field("waited_seconds", event.waited);
  archive.field("detail", event.detail);
  archive.snapshot_only("pool_id", event.pool);
}

void fields(auto& archive, Is<record::ShutdownPhase> auto& phase) {
  archive.field("name", phase.name);
  archive.field("outcome", phase.outcome);
  archive.ago("started_seconds_ago", phase.started_at);
  archive.ago("ended_seconds_ago", phase.ended_at);
  archive.field("left_seconds", phase.deadline);
  archive.field("error", phase.error);
  archive.snapshot_only("pool_ids", phase.pools);
}

void fields(auto& archive, Is<record::Lifecycle> auto& lifecycle) {
  archive.field("status", lifecycle.status);
  archive.field("budget_seconds", lifecycle.budget);
  archive.ago("began_seconds_ago", lifecycle.began_at);
  archive.field("phases", lifecycle.phases);
  archive.field("failed", lifecycle.failed);
  archive.field("interrupted", lifecycle.interrupted);
  archive.field("left_over", lifecycle.left_over);
  archive.field("stored", lifecycle.stored);
  archive.snapshot_only("tids", lifecycle.tids);
}

void fields(auto& archive, Is<model::Use> auto& use) {
  archive.field("kind", use.kind);
  archive.field("function", use.function);
  site_fields(archive, use);
  archive.field("constant", use.constant);
  archive.field("inlined_into", use.callers);
  archive.field("takes_no_lock", use.takes_no_lock);
  archive.field("may_notify", use.may_notify);
}

void fields(auto& archive, Is<model::Variable> auto& variable) {
  archive.field("name", variable.name);
  archive.field("kind", variable.kind);
  archive.field("value", variable.value);
  archive.field("enumerator", variable.enumerator);
  archive.field("changed", variable.changed);
  archive.field("tested", variable.is_tested);
  archive.field("uses", variable.uses);
}

void fields(auto& archive, Is<model::Comparison> auto& comparison) {
  archive.field("variable", comparison.variable);
  archive.field("relation", comparison.relation);
  archive.field("other", comparison.other);
  archive.field("constant", comparison.constant);
  archive.field("holds", comparison.holds);
}

void fields(auto& archive, Is<model::ExitCondition> auto& condition) { archive.field("all_of", condition.all_of); }

void fields(auto& archive, Is<model::WaitedObject> auto& object) {
  archive.field("name", object.name);
  archive.field("within", object.within);
  archive.field("promise", object.promise);
  archive.field("kind", object.kind);
  archive.field("address", object.address);
  archive.field("missing", object.missing);
  archive.field("expected", object.expected);
  archive.field("value", object.value);
  archive.field("uses", object.uses);
}

void fields(auto& archive, Is<model::TrendReading> auto& reading) {
  archive.field("seconds", reading.at);
  archive.field("left", reading.left);
}

void fields(auto& archive, Is<model::Trend> auto& trend) {
  archive.field("kind", trend.kind);
  archive.field("variable", trend.variable);
  archive.field("of_wait", trend.of_wait);
  archive.field("relative", trend.is_relative);
  archive.field("readings", trend.readings);
}

void fields(auto& archive, Is<model::Tie> auto& tie) {
  archive.field("tid", tie.tid);
  archive.field("kind", tie.kind);
  archive.field("variable", tie.variable);
  archive.field("after_its_loop", tie.after_its_loop);
}

void fields(auto& archive, Is<model::ProgramState> auto& state) {
  archive.field("tid", state.tid);
  archive.field("wait_address", state.wait_address);
  archive.field("object", state.object);
  archive.field("mutex", state.mutex);
  archive.field("mutex_held", state.mutex_is_held);
  archive.field("if_woken", state.if_woken);
  archive.field("until", state.until);
  archive.field("leaves_after_wait", state.leaves_after_wait);
  archive.field("leaves_on_timeout", state.leaves_on_timeout);
  archive.field("deadline_in_seconds", state.deadline_in);
  archive.field("variables", state.variables);
  archive.field("all_uses_found", state.has_all_uses);
  archive.field("trends", state.trends);
  archive.field("ties", state.ties);
  archive.snapshot_only("may_hold_unknown_lock", state.may_hold_unknown_lock);
  archive.field("lacks_debug_info", state.lacks_debug_info);
  archive.field("build_id", state.build_id);
}

void fields(auto& archive, Is<model::LocalPeer> auto& peer) {
  archive.field("pid", peer.pid);
  archive.field("title", peer.title);
  archive.field("stopped", peer.is_stopped);
  archive.field("unread", peer.unread);
}

void fields(auto& archive, Is<model::ConnectionGroup> auto& group) {
  archive.always("kind", group.kind);
  archive.field("direction", group.direction);
  archive.field("address", group.address);
  archive.field("client", group.client);
  archive.field("peer", group.peer);
  archive.field("descriptors", group.descriptors);
  archive.field("count", group.count);
  archive.field("unanswered", group.unanswered);
  archive.field("closed_by_peer", group.closed_by_peer);
  archive.field("shortest_silence_seconds", group.shortest_silence);
  archive.field("longest_silence_seconds", group.longest_silence);
  archive.field("unread", group.unread);
  archive.field("unsent", group.unsent);
  archive.field("bytes_moved", group.bytes_moved);
}

void fields(auto& archive, Is<model::Sockets> auto& sockets) {
  archive.field("listening", sockets.listening);
  archive.field("connections", sockets.connections);
  archive.field("count", sockets.count);
  archive.field("opened", sockets.opened);
  archive.field("closed", sockets.closed);
}

void fields(auto& archive, Is<model::Link> auto& link) {
  archive.field("pid", link.pid);
  archive.field("tid", link.tid);
  archive.field("certainty", link.certainty);
  archive.field("evidence", link.evidence);
  archive.field("who", link.who);
  archive.field("doing", link.doing);
  site_fields(archive, link.site);
  archive.field("in_task", link.task);
  archive.field("waits_for", link.waits_for);
  archive.field("alternatives", link.alternatives);
  archive.field("program_state", link.state);
  archive.field("process_title", link.process_title);
  archive.field("sockets", link.sockets);
  archive.field("suspended", link.suspended);
  rare_field(archive, "root", link.is_root);
}

void fields(auto& archive, Is<model::Finding> auto& finding) {
  archive.required("id", finding.id);
  archive.required("severity", finding.severity);
  archive.field("summary", finding.summary);
  archive.field("advice", finding.advice);
  archive.field("now", finding.now);
  archive.field("details", finding.details);
  archive.nullable("root_tid", finding.root_tid);
  archive.field("chain", finding.chain);
  archive.field("contexts", finding.contexts);
  archive.field("possibly_related", finding.possibly_related);
  archive.field("fingerprint", finding.fingerprint);
}

void fields(auto& archive, Is<model::Report> auto& report) {
  archive.field("view", report.view);
  archive.group("verdict", [&](auto& verdict) {
    verdict.required("status", report.status);
    verdict.field("summary", report.summary);
  });
  archive.group("process", [&](auto& process) {
    process.field("pid", report.pid);
    process.field("name", report.process_name);
  });
  archive.group("look", [&](auto& look) {
    look.field("source", report.source);
    look.field("taken_at", report.taken_at);
    look.field("window_seconds", report.window);
    look.field("threads_stopped", report.threads_stopped);
    look.field("longest_stop_seconds", report.longest_stop);
    look.field("refused", report.refused);
    look.field("exiting", report.exiting);
  });
  archive.field("findings", report.findings);
  archive.field("pools", report.pools);
  archive.field("hold_counters", report.hold_counters);
  archive.field("lifecycle", report.lifecycle);
  archive.field("threads", report.threads);
  archive.field("stacks", report.stacks);
  archive.field("events", report.events);
  archive.field("unknowns", report.unknowns);
}

}  // namespace poolstat::render
