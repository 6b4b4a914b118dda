// Everything that capture read, and all that diagnosis may know. These are observations, never conclusions.
//
// A live process is sampled in full at the start and at the end of a window, and its waits are sampled in between.
// Times that come from a flight record count from the last sample, so the past is negative.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/connections.hpp"
#include "model/program_state.hpp"
#include "model/runtime.hpp"
#include "model/stack.hpp"
#include "model/wait.hpp"
#include "record/contents.hpp"

namespace poolstat::model {

inline constexpr std::size_t thread_limit = 100'000;  // in a core, a report or a saved snapshot

enum class Source : std::uint8_t { live, core, record };
enum class ThreadState : std::uint8_t { running, sleeping, uninterruptible, stopped, traced, ended, unknown };

// What a thread did between the first sample and the last.
struct Activity {
  Span runnable{};  // Time on a CPU, or waiting for one.
  // Run-queue delay: the part of `runnable` spent waiting for a CPU. Updated when the thread next runs.
  Span queuing{};
  std::uint64_t wakeups = 0;
  // The kernel's counts for read() and write() and their relatives. They leave out send() and recv().
  std::uint64_t bytes_read = 0, bytes_written = 0, write_calls = 0;
  std::uint64_t bytes_stored = 0;  // What the thread's writes will send to a disk.
  bool never_slept = false;
  bool same_wait = false;  // The first and last samples show the same state, object and owner.
};

// One wait in which a thread was found during the window.
struct WaitSample {
  std::size_t stack = 0;  // An index into Snapshot::stacks.
  Wait wait;
  std::uint32_t count = 0;   // How many samples found the thread in this wait.
  std::uint32_t visits = 0;  // How often the thread came to this wait from another. The first sighting counts too.
  bool send_queue_changed = false;  // For a write to a socket: the number of unsent bytes differed between samples.
};

struct Thread {
  Pid pid = 0, tid = 0;
  std::string name;
  ThreadState state = ThreadState::sleeping;
  std::optional<std::size_t> stack;  // An index into Snapshot::stacks.
  Wait wait;
  std::optional<Span> off_cpu;  // How long ago the thread last ran.
  // The thread did not run while the last sample read every thread's wait, so all such waits held at one instant.
  bool unchanged_during_sample = false;
  std::optional<Activity> activity;    // Empty if there was no window, or the thread started during it.
  std::vector<WaitSample> waits_seen;  // In order of first sighting. Empty if the thread did not run during the window.
  std::vector<Pid> children;           // The live child processes that this thread started.
  record::Thread slot;                 // What the flight record says of the thread.
  bool died = false;                   // The thread died with its process, in just this state.
  std::optional<bool> daemon;          // Whether the thread's runtime exits without waiting for it, if that is known.
};

// How the process treats SIGTERM.
struct TermSignal {
  bool ignored = false, caught = false;
  bool blocked = false;  // In the main thread.
  bool pending = false;  // At the start of the window and at its end.
};

// Counts that describe the last bytes written to a file, so that a log can be told from data. The bytes are not kept.
struct WrittenText {
  bool is_binary = false;
  std::uint32_t lines = 0;
  std::uint32_t distinct_lines = 0;  // Lines that differ only in their digits count as one.
  std::uint32_t worded_lines = 0;    // Lines that have two words or more, or one word and no number.
};

// A regular file whose position advanced during the window.
struct FileProgress {
  std::string path;
  std::uint64_t bytes = 0;
  bool writing = false, appending = false;
  bool is_standard_stream = false;  // Standard output or standard error goes to this file.
  std::optional<WrittenText> text;  // Empty if the file is being read, or could not be opened.
};

// A regular file that a process has open for writing.
struct WrittenFile {
  std::string path;
  bool appending = false, is_standard_stream = false;
};

// Where a live process stands among the others, and what it has open. It is read only if there is a window.
struct Surroundings {
  Pid parent = 0;
  std::uint64_t start_ticks = 0;  // When it started, in clock ticks since boot.
  bool is_orphan = false;         // Its parent is in another session, and it leads none, so it has been adopted.
  bool handles_sigchld = false;   // It catches that signal, or blocks it in order to fetch it.
  std::string title;              // Its command line, cut short and with likely secrets masked.
  std::string program;            // The name of its executable file.
  std::string deleted_directory;  // Its working directory, if that has been deleted.
  DescriptorKind error_stream = DescriptorKind::unknown;
  std::vector<WrittenFile> written_files;  // The first few.
  Sockets sockets;
  // Children that began during the window in place of one that ended, with the same program but other arguments.
  std::uint32_t further_commands = 0;
};

// The flight records of a process, merged.
struct Recording {
  std::vector<record::Pool> pools;
  std::vector<record::HoldCounter> hold_counters;
  std::vector<record::Thread> dead_threads;  // Threads that ended and left a task or a lock behind.
  std::optional<record::Lifecycle> lifecycle;
  std::vector<record::Event> events;  // The last ones, if they were asked for.
  std::vector<record::AwaitNode> awaits;
  std::vector<record::Loop> loops;  // Those of the threads, whose slots are kept only for the last sample.
};

struct Process {
  Pid pid = 0;
  std::string name;
  Pid tracer = 0;
  bool forked = false;                   // It was forked, and has not called exec since.
  bool is_init = false;                  // It is PID 1 of its namespace.
  bool ended = false;                    // It ended before the last sample was complete.
  bool dead = false;                     // The threads and the recording are what the process left behind when it died.
  bool must_exit = false;                // It is a descendant of the target, and is meant to end with the target.
  std::optional<Span> ended_after_term;  // The tool sent SIGTERM, and the process ended so much later.
  std::optional<TermSignal> term_signal;  // Empty in a core or a flight record.
  std::string refusal;                    // Why its memory could not be read, and what would help. Empty if it could.
  bool incomplete = false;                // Part of it could not be read. The first of Snapshot::unknowns says why.
  Span window{};                          // Zero if there is one sample only.
  std::vector<Thread> threads;            // In order of id.
  std::vector<Pid> ended_threads;         // Threads that were in the first sample, and are not in the last.
  std::vector<ProgramState> states;       // For some of the threads: those that an exit is most likely to wait for.
  std::vector<Peer> children;
  std::vector<Pid> earlier_children;  // The children at the start of the window.
  std::vector<FileProgress> files;
  bool standard_streams_are_files = false;  // If so, `files` shows all that went to standard output and error.
  Surroundings surroundings;
  std::optional<Recording> recording;
  std::optional<Recording> earlier_recording;  // The recording at the start of the window.
  std::optional<Runtime> runtime;
};

struct Snapshot {
  Source source = Source::live;
  std::vector<Process> processes;  // The target first, then its descendants and the processes that it waits for.
  std::vector<Stack> stacks;
  std::vector<std::string> unknowns;
  std::string taken_at;  // RFC 3339, UTC.
  std::uint64_t threads_stopped = 0;
  Span longest_stop{};
};

// Leaves out all that was read from the program's variables. Their names, and what follows from them, stay.
void remove_values(Snapshot& snapshot);

}  // namespace poolstat::model
