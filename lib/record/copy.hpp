// Saves this process's record to a file while the process runs on.
//
// The counts of a busy pool, copied one after another, prove nothing: they were never true together. So the ledgers
// are checked against the live record, and the results are saved beside the blocks for the reader to use.
#pragma once

#include <system_error>

namespace poolstat::record {

// `record` is the recorder's descriptor, and `file` an empty file. Takes no lock and does not call malloc, so it works
// whatever the other threads hold.
[[nodiscard]] std::errc save_copy(int record, int file);

}  // namespace poolstat::record
