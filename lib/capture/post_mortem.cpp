#include "capture/post_mortem.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include "capture/elf/core_file.hpp"
#include "capture/procfs/files.hpp"
#include "capture/records/records.hpp"
#include "capture/runtimes/runtimes.hpp"
#include "capture/state/choose_threads.hpp"
#include "capture/state/state_reader.hpp"
#include "capture/unwind/stack_table.hpp"
#include "capture/waits/call_wait.hpp"
#include "capture/waits/foreign_libc.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using model::Owner;

class CoreThreads final : public ThreadDirectory {
 public:
  CoreThreads(CoreFile& core, AddressSpace& space) : core_(core), space_(space) {
    // A core that was taken from outside a PID namespace has the outer ids, and its locks the inner ones.
    for (const processor::CoreThread& thread : core.threads) {
      by_descriptor_.try_emplace(thread.descriptor, thread.tid);
      const bool has_descriptor = processor::is_thread_descriptor(thread.descriptor, core);
      ids[has_descriptor ? core.read<Pid>(thread.descriptor + processor::thread_id_offset).value_or(0) : 0] =
          thread.tid;
    }
    has_every_id_ = ids.size() == core.threads.size() && ids.begin()->first > 0;
    if (has_every_id_) return;
    ids.clear();
    for (const processor::CoreThread& thread : core.threads) ids[thread.tid] = thread.tid;
  }

  std::optional<Owner> known_as(Pid id) override {
    return ids.contains(id) ? std::optional(Owner{core_.pid, ids.at(id)}) : std::nullopt;
  }

  std::optional<Owner> lock_owner(Pid id, Address lock) override {
    const Mapping* mapping = space_.mapping_at(lock);
    const bool is_private = mapping != nullptr && (mapping->inode == 0 || space_.module_at(lock) != nullptr);
    if (ids.contains(id) || id <= 0 || !is_private || !has_every_id_) return known_as(id);
    return Owner{core_.pid, id, id < ids.begin()->first ? model::OwnerState::left_at_fork : model::OwnerState::exited};
  }

  std::optional<Owner> with_descriptor(Address descriptor) override {
    const auto found = by_descriptor_.find(descriptor);
    return found != by_descriptor_.end() ? std::optional(Owner{core_.pid, found->second}) : std::nullopt;
  }

  std::map<Pid, Pid> ids;  // from the id in the process's own PID namespace to the id in the core

 private:
  CoreFile& core_;
  AddressSpace& space_;
  std::map<Address, Pid> by_descriptor_;
  bool has_every_id_ = false;
};

void attach_modules(CoreFile& core, AddressSpace& space, ModuleFiles& files, const std::string& program) {
  for (const Mapping& mapping : core.mappings) {
    const Module* module = mapping.offset == 0 && mapping.inode != 0 && core.holds(mapping.start)
                               ? space.module_at(mapping.start)
                               : nullptr;
    if (module == nullptr) continue;
    ScopedDescriptor file = files.open_file(*module);
    if (!file && mapping.path == core.program && !program.empty())
      throw CaptureError(program + " is not the build that this core is of");
    if (file) core.attach(mapping.path, std::move(file));
  }
}

// A record in a memfd is in the core, in pieces. A record in POOLSTAT_DIR is not, and is opened by its path.
std::vector<ScopedDescriptor> record_files(CoreFile& core, std::vector<std::string>& unknowns) {
  constexpr std::uint64_t size_limit = std::uint64_t{256} << 20;
  std::vector<ScopedDescriptor> files;
  std::vector<Mapping> pieces;
  std::ranges::copy_if(core.mappings, std::back_inserter(pieces),
                       [](const Mapping& mapping) { return is_named_as_record(mapping.path); });
  std::ranges::stable_sort(pieces, {}, &Mapping::offset);
  const auto in_memory = [](const Mapping& piece) { return piece.path.starts_with("/memfd:"); };
  // Every memfd has the same name, so the later pieces of two records cannot be told apart.
  const bool several =
      std::ranges::count_if(pieces, [&](const Mapping& piece) { return in_memory(piece) && piece.offset == 0; }) > 1;

  int memfd = -1;
  for (const Mapping& piece : pieces) {
    if (piece.offset == 0) {
      if (files.size() == record_limit) continue;
      if (in_memory(piece) && !core.holds(piece.start)) {
        unknowns.emplace_back("its flight record was left out of the core");
        continue;
      }
      ScopedDescriptor file = in_memory(piece) ? create_memory_file() : open_regular(piece.path);
      if (in_memory(piece)) memfd = file.get();
      if (file)
        files.push_back(std::move(file));
      else
        unknowns.push_back("its flight record is not in the core, and " + piece.path + " cannot be read");
    }
    if (!in_memory(piece) || memfd < 0 || (several && piece.offset != 0) || piece.offset > size_limit ||
        piece.end - piece.start > size_limit - piece.offset || !core.holds(piece.start))
      continue;
    write_memory_file(memfd, core.read_array<std::byte>(piece.start, piece.end - piece.start), piece.offset);
  }
  return files;
}

std::vector<model::ProgramState> read_states(CoreFile& core, const std::vector<model::Thread>& threads,
                                             const std::set<Pid>& native, StateReader&& reader) {
  std::vector<ThreadSummary> summaries;
  summaries.reserve(threads.size());
  for (const model::Thread& thread : threads)
    summaries.push_back({thread.tid, native.contains(thread.tid) ? thread.stack : std::nullopt, &thread.wait});
  std::vector<ThreadToRead> chosen;
  for (const Pid tid : choose_threads(core.pid, summaries).all) {
    const auto in_core = std::ranges::find(core.threads, tid, &processor::CoreThread::tid);
    chosen.push_back({tid, std::ranges::find(threads, tid, &model::Thread::tid)->wait, in_core->registers});
  }
  CachedMemory memory(core);
  std::vector<model::ProgramState> states;
  for (ThreadReading& reading : reader.read(chosen, memory, StateReader::Depth::everything))
    states.push_back(std::move(reading.state));
  return states;
}

void add_reading(RecordReading reading, model::Snapshot& snapshot) {
  add_unknowns(reading, snapshot);
  model::Process& process = snapshot.processes.front();
  for (model::Thread& thread : process.threads) {
    if (const auto slot = reading.slots.extract(thread.tid)) thread.slot = std::move(slot.mapped());
  }
  process.recording = std::move(reading.recording);
}

std::time_t modified_at(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_mtime : 0;
}

model::Snapshot read_core(const std::string& path, const DebugSearch& search) {
  ScopedDescriptor file = open_regular(path);
  if (!file) throw CaptureError("a core must be a regular file that can be read");
  CoreFile core(std::move(file));
  ModuleFiles files(nullptr, &core, search);
  {
    AddressSpace headers(core);  // separate, because it caches reads that fail before the files are attached
    headers.set_mappings(core.mappings);
    attach_modules(core, headers, files, search.program);
  }
  for (processor::CoreThread& thread : core.threads) processor::complete_core_thread(thread, core);
  AddressSpace space(core);
  space.set_mappings(core.mappings);
  Symbols symbols(space, files);
  Unwinder unwinder(space, symbols);
  StackTable stacks(space, symbols);
  CoreThreads directory(core, space);

  const int signal = core.threads.front().signal;
  const bool dead = signal != 0 && signal != SIGSTOP && signal != SIGTRAP;  // gcore leaves it running
  model::Snapshot snapshot{
      .source = model::Source::core,
      .processes = {{.pid = core.pid, .name = core.name, .dead = dead}},
      .unknowns =
          {"a core has no thread names, does not say what descriptors are, and is one moment: it cannot show progress"},
      .taken_at = model::format_date(modified_at(path))};
  std::vector<model::Thread>& threads = snapshot.processes.front().threads;
  threads.reserve(core.threads.size() + 1);
  Runtimes runtimes(space, symbols, stacks);
  runtimes.begin_sample(directory);
  RuntimeReader* runtime = runtimes.reader();
  std::map<std::size_t, std::size_t> stack_indexes;  // From an index in `stacks` to one in the snapshot.
  std::set<Pid> native;
  for (const processor::CoreThread& thread : core.threads) {
    CachedMemory stack_memory(core);
    const std::size_t stack =
        *runtimes.with_frames(thread.tid, stacks.index_of(unwinder.unwind(thread.registers, stack_memory)));
    const auto [index, is_new] = stack_indexes.try_emplace(stack, snapshot.stacks.size());
    if (is_new) snapshot.stacks.push_back(stacks.at(stack));
    if (runtimes.has_native_state(thread.tid, stack)) native.insert(thread.tid);
    model::Wait wait{.kind = model::WaitKind::none};
    if (thread.call) {
      const WaitSite site{nullptr, space, symbols, directory, thread.tid, *thread.call, stacks.at(stack)};
      wait = decode_wait(site);
      if (runtime != nullptr) runtime->decode(site, wait);
    }
    const ThreadIdentity identity =
        (runtime != nullptr ? runtime->identity_of(thread.tid) : std::nullopt).value_or(ThreadIdentity{});
    threads.push_back({.pid = core.pid,
                       .tid = thread.tid,
                       .name = identity.name.empty() ? core.name : identity.name,
                       .state = thread.call ? model::ThreadState::sleeping : model::ThreadState::running,
                       .stack = index->second,
                       .wait = std::move(wait),
                       .unchanged_during_sample = thread.call.has_value(),
                       .died = dead,
                       .daemon = identity.daemon});
  }
  if (runtime != nullptr) snapshot.processes.front().runtime = runtime->describe(true, snapshot.unknowns);
  if (std::ranges::find(threads, core.pid, &model::Thread::tid) == threads.end()) {
    threads.push_back({.pid = core.pid, .tid = core.pid, .name = core.name, .state = model::ThreadState::ended});
  }
  std::ranges::sort(threads, {}, &model::Thread::tid);
  snapshot.processes.front().states = read_states(core, threads, native, StateReader(space, symbols, unwinder));

  snapshot.unknowns.insert(snapshot.unknowns.end(), files.unknowns().begin(), files.unknowns().end());
  bool& incomplete = snapshot.processes.front().incomplete;
  incomplete = core.is_cut_off;
  if (files.unknowns().empty()) withhold_verdict_on_foreign_locks(snapshot);  // a missing glibc would look foreign
  if (!incomplete && std::ranges::none_of(snapshot.stacks, &model::Stack::complete)) {
    incomplete = true;
    std::rotate(snapshot.unknowns.begin(), snapshot.unknowns.begin() + 1, snapshot.unknowns.end());
  }

  const std::chrono::seconds age(std::clamp<std::time_t>(std::time(nullptr) - modified_at(path) - 1, 0, INT32_MAX));
  if (Records records(record_files(core, snapshot.unknowns), age, directory.ids); !records.empty())
    add_reading(records.read(true), snapshot);
  if (core.is_cut_off) mark_incomplete("the core is cut off, so part of the memory is missing", snapshot);
  return snapshot;
}

}  // namespace

model::Snapshot capture_core(const std::string& path, const DebugSearch& search) {
  try {
    return read_core(path, search);
  } catch (const CaptureError& error) {
    throw CaptureError(path + ": " + error.what());
  }
}

model::Snapshot capture_record_file(const std::string& path) {
  Records records(path);
  model::Snapshot snapshot = capture_remains(records);
  snapshot.taken_at = model::format_date(modified_at(path));
  return snapshot;
}

model::Snapshot capture_remains(Records& records) {
  // Asked before the reading, which is final only if the process had ended by then.
  const bool has_ended = records.doubt_about_owner().empty() && !records.owner_is_alive();
  RecordReading reading = records.read(true);
  const bool dead = has_ended && !reading.is_copy;
  model::Snapshot snapshot{
      .source = model::Source::record,
      .processes = {{.pid = records.owner(), .dead = dead}},
      .unknowns = {
          "a flight record has no stacks, and none of the waits that the executor and the probes do not know of"}};
  if (dead) snapshot.unknowns.emplace_back("the moment of death is not recorded, so times count from the last event");
  for (const auto& [tid, slot] : reading.slots) {
    const auto& pools = reading.recording.pools;
    const auto pool = std::ranges::find(pools, slot.worker_of, &record::Pool::id);
    snapshot.processes.front().threads.push_back({.pid = records.owner(),
                                                  .tid = tid,
                                                  .name = pool != pools.end() ? pool->name + " worker" : "",
                                                  .state = model::ThreadState::unknown,
                                                  .unchanged_during_sample = has_ended || reading.is_copy,
                                                  .died = dead});
  }
  if (!records.doubt_about_owner().empty()) mark_incomplete(records.doubt_about_owner(), snapshot);
  add_reading(std::move(reading), snapshot);
  return snapshot;
}

}  // namespace poolstat::capture
