#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <poolstat/monitoring.hpp>

#include "metrics/health.hpp"
#include "metrics/prometheus.hpp"
#include "metrics/sources.hpp"
#include "record/reader.hpp"
#include "record/recorder.hpp"
#include "record/unloading.hpp"

namespace poolstat {
namespace {

// One reader and one writer serve every call, so that no counter falls from one scrape to the next.
class OwnRecord final : private record::Liveness {
 public:
  static inline constinit std::atomic<OwnRecord*> current = nullptr;

  // Destroyed only when a plug-in is unloaded, because a server's threads may call during exit. A forked child makes a
  // new instance, since the old one's mutex may be held by a thread that exists only in the parent.
  static OwnRecord& instance() {
    OwnRecord* known = current;
    if (known != nullptr && known->pid_ == getpid()) return *known;
    auto fresh = std::make_unique<OwnRecord>();
    return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  std::string metrics_text() {
    const std::lock_guard lock(mutex_);
    const std::vector<record::Pool> totals = reader_.read_totals();
    return writer_.write(reader_.read(*this), totals);
  }
  metrics::Problems why_not_ready() {
    const std::lock_guard lock(mutex_);
    const record::Contents contents = reader_.read(*this);
    return metrics::why_not_ready(contents, reader_.says_ready());
  }
  metrics::Problems why_not_healthy() {
    const std::lock_guard lock(mutex_);
    return metrics::why_not_healthy(reader_.read(*this));
  }

 private:
  [[nodiscard]] bool thread_exists(std::int32_t tid) const override { return syscall(SYS_tgkill, pid_, tid, 0) == 0; }
  [[nodiscard]] bool process_is_alive() const override { return true; }

  const pid_t pid_ = getpid();
  std::mutex mutex_;
  record::Reader reader_{record::Recorder::instance().descriptor()};
  metrics::PrometheusWriter writer_;
};

[[gnu::destructor(101)]] void release_own_record() {
  if (OwnRecord::current != nullptr && record::is_being_unloaded()) delete OwnRecord::current.exchange(nullptr);
}

// A missing or unreadable record passes the check, because a restart would not fix it.
Health run_check(metrics::Problems (OwnRecord::*check)()) {
  try {
    const metrics::Problems problems = (OwnRecord::instance().*check)();
    return {problems.empty(), metrics::to_text(problems)};
  } catch (const record::BadRecord& error) {
    return {true, std::string("not checked: ") + error.what() + '\n'};
  }
}

}  // namespace

std::string prometheus_metrics() {
  try {
    return OwnRecord::instance().metrics_text() + metrics::sources_to_prometheus();
  } catch (const record::BadRecord& error) {
    return std::string("# No metrics: ") + error.what() + '\n' + metrics::sources_to_prometheus();
  }
}

Health readiness() { return run_check(&OwnRecord::why_not_ready); }
Health health() { return run_check(&OwnRecord::why_not_healthy); }

}  // namespace poolstat
