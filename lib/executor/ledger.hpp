#pragma once

#include <poolstat/executor.hpp>

#include "record/pool_writer.hpp"

namespace poolstat::detail {

// Returns all zeros in a forked child, whose flight record does not contain the pool.
inline Ledger ledger_of(const record::PoolWriter& pool) {
  const record::Ledger ledger = pool.is_inherited() ? record::Ledger{} : pool.ledger();
  return {ledger.submitted, ledger.completed,   ledger.active,    ledger.queued,    ledger.succeeded,
          ledger.failed,    ledger.interrupted, ledger.cancelled, ledger.discarded, ledger.returned,
          ledger.rejected,  ledger.abandoned,   ledger.delayed,   ledger.balanced,  ledger.suspended};
}

}  // namespace poolstat::detail
