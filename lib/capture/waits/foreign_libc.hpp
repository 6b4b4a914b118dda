#pragma once

#include "model/snapshot.hpp"

namespace poolstat::capture {

// Only the locks of glibc and musl are decoded. Elsewhere a deadlock looks like an idle wait, so that any verdict could
// be wrong. If the snapshot's process has such waits, this marks it incomplete and says why.
void withhold_verdict_on_foreign_locks(model::Snapshot& snapshot);

}  // namespace poolstat::capture
