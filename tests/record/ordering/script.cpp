#include "record/ordering/script.hpp"

namespace poolstat::test::ordering {

Writer::~Writer() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Writer::run(const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  work_ = &work;
  changed_.notify_all();
  changed_.wait(lock, [this] { return work_ == nullptr; });
}

void Writer::serve() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return work_ != nullptr || is_closed_; });
    if (is_closed_) return;
    (*work_)();
    work_ = nullptr;
    changed_.notify_all();
  }
}

void Script::step(Writer& writer, const std::function<void()>& write) {
  writer.run([&] { run_as_writer(reinterpret_cast<std::uintptr_t>(&writer), accesses_, write); });
}

Verdict Script::explore(const std::function<bool()>& read, Weakening weakening) const {
  MemoryModel model(accesses_, weakening);
  if (model.writers_race()) return {Verdict::Fault::writers_race};
  for (std::size_t executions = 1;; ++executions) {
    if (!run_as_reader(model, read)) return {Verdict::Fault::reader_is_wrong, executions};
    if (!model.next_execution()) return {Verdict::Fault::none, executions};
  }
}

}  // namespace poolstat::test::ordering
