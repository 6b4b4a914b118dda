#pragma once

#include "support/child.hpp"

namespace poolstat::test {

// A private, empty PostgreSQL on a Unix socket, as nobody if this is root.
class PostgresServer {
 public:
  explicit PostgresServer(bool syncs = false);
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer();

  [[nodiscard]] std::string socket_folder() const { return folder_.path(); }
  [[nodiscard]] std::string address() const;  // its password is "secret"

  void start();
  void crash();  // an immediate shutdown, after which it must replay its log
  void signal_all(int signal) const;

 private:
  bool syncs_;
  ScopedFolder folder_;
  std::optional<Child> process_;
};

}  // namespace poolstat::test
