// An ordinary program, which knows nothing of poolstat. It has a bug: after SIGTERM it does not exit.
// docs/process-will-not-exit.md finds the bug and fixes it.
#include <condition_variable>
#include <csignal>
#include <deque>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

class Uploader {
 public:
  void add(std::string file) {
    const std::lock_guard lock(mutex_);
    files_.push_back(std::move(file));
    wake_.notify_one();
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    worker_.join();
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "upload");
    std::unique_lock lock(mutex_);
    for (;; files_.pop_front()) {
      wake_.wait(lock, [this] { return stopping_ || !files_.empty(); });
      if (files_.empty()) return;
      std::cout << "Uploaded " << files_.front() << '\n' << std::flush;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::string> files_;
  bool stopping_ = false;
  std::thread worker_{&Uploader::run, this};
};

int main() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  Uploader uploader;
  uploader.add("photo.jpg");

  int received = 0;
  sigwait(&signals, &received);
  uploader.stop();
  std::cout << "Stopped\n";
}
