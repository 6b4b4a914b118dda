#include "durable/postgres_server.hpp"

#include <csignal>

namespace poolstat::test {
namespace {

std::string program(const char* name) { return std::filesystem::path(POSTGRESQL_DIR) / name; }

}  // namespace

PostgresServer::PostgresServer(bool syncs) : syncs_(syncs) {
  namespace fs = std::filesystem;
  fs::permissions(folder_.path(), fs::perms::all | fs::perms::sticky_bit);
  write_file(folder_ / "password", "secret");
  fs::permissions(folder_ / "password", fs::perms::others_read, fs::perm_options::add);
  const Result made = run({.command = {program("initdb"), "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=md5",
                                       "--username=tester", "--pwfile=" + folder_ / "password", folder_ / "data"},
                           .as_nobody = true});
  if (made.status != 0) throw std::runtime_error("initdb failed: " + made.errors);
  start();
}

PostgresServer::~PostgresServer() { crash(); }

std::string PostgresServer::address() const {
  return "postgresql://tester:secret@/postgres?port=5432&host=" + socket_folder();
}

void PostgresServer::start() {
  process_.emplace(Launch{.command = {program("postgres"), "-D", folder_ / "data", "-k", socket_folder(), "--port=5432",
                                      "--listen_addresses=", syncs_ ? "--fsync=on" : "--fsync=off"},
                          .as_nobody = true});
  wait_until([&] { return contains(process_->errors(), "ready to accept") || process_->has_ended(); }, "PostgreSQL");
  if (process_->has_ended()) throw std::runtime_error("PostgreSQL did not start: " + process_->errors());
}

void PostgresServer::crash() {
  if (!process_) return;
  signal_all(SIGCONT);
  kill(process_->pid(), SIGQUIT);
  process_->wait();
  process_.reset();
}

void PostgresServer::signal_all(int signal) const {
  for (const pid_t member : process_->family()) kill(member, signal);
}

}  // namespace poolstat::test
