// Reads another process's flight record without taking a lock or writing to it.
//
// The reader trusts nothing that it reads: the owner may be at full speed, frozen between any two instructions, dead,
// or scribbling over its record.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "record/contents.hpp"

namespace poolstat::record {

// How a record's descriptor reads in /proc/PID/fd: "/memfd:poolstat-record (deleted)", or a path with this ending.
inline constexpr std::string_view memfd_name = "poolstat-record";
inline constexpr std::string_view file_suffix = ".poolstat";

// The bytes are no record, a record of a newer format, or damaged past reading. The message says which.
struct BadRecord : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What Contents::unknowns starts with when Reader::is_damaged().
inline constexpr std::string_view damage_note =
    "The flight record is cut off or damaged: part of it was not read, and no ledger was checked.";

// What the reader needs to know of the owner, to tell a worker that died from a process that is dying.
class Liveness {
 public:
  virtual ~Liveness() = default;
  [[nodiscard]] virtual bool thread_exists(std::int32_t tid) const = 0;
  [[nodiscard]] virtual bool process_is_alive() const = 0;  // false once it has begun to die
};

// Whether a history has an event of the kind history_cut wherever events were overwritten before they were read.
enum class Cuts { unmarked, marked };

class Reader {
 public:
  // Keeps its own copy of the descriptor. Throws BadRecord, or std::system_error for a lack of descriptors or memory.
  explicit Reader(int descriptor);
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  [[nodiscard]] Owner owner() const;
  [[nodiscard]] bool is_copy() const;
  // False until the owner first uses asynchronous work or QueueOrder::any.
  [[nodiscard]] bool may_have_coroutines() const;
  // True if part of the record is missing from what has been read so far.
  [[nodiscard]] bool is_damaged() const;

  // Checks each ledger many times over. Takes 20 ms longer if a thread seems to have died.
  [[nodiscard]] Contents read(const Liveness& liveness);

  // False while the owner's Lifecycle has not been told that the service is ready.
  [[nodiscard]] bool says_ready();

  // For each name, the counters and histograms of the destroyed pools that read() no longer lists. Call it before
  // read(): a pool that is destroyed between the two calls is then missed once, and never counted twice.
  [[nodiscard]] std::vector<Pool> read_totals();

  // The events that the rings still hold, oldest first. Each later call gives only what is new since the one before.
  [[nodiscard]] std::vector<Event> read_events(Cuts cuts = Cuts::unmarked);

 private:
  class Mapping;
  std::unique_ptr<Mapping> mapping_;
};

}  // namespace poolstat::record
