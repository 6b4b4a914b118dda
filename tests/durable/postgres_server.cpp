#include "durable/postgres_server.hpp"

#include <unistd.h>

#include <csignal>

namespace poolstat::test {
namespace {

namespace fs = std::filesystem;

std::string program(const char* name) { return fs::path(POSTGRESQL_DIR) / name; }

void must_run(const Launch& launch) {
  const Result result = run(launch);
  if (result.status != 0) throw std::runtime_error(launch.command.front() + " failed: " + result.errors);
}

void let_everyone_in(const ScopedFolder& folder) {
  fs::permissions(folder.path(), fs::perms::all | fs::perms::sticky_bit);
}

// initdb takes longer than most tests, so what it makes is kept in the build folder, for as long as it is the same.
std::string empty_cluster() {
  const auto version = fs::last_write_time(program("initdb")).time_since_epoch().count();
  std::string archive = std::string(BUILD_DIR) + "/empty-cluster" + std::to_string(version) + ".tar";
  if (fs::exists(archive)) return archive;
  const ScopedFolder folder;
  let_everyone_in(folder);
  write_file(folder / "password", "secret");
  fs::permissions(folder / "password", fs::perms::others_read, fs::perm_options::add);
  must_run({.command = {program("initdb"), "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=md5",
                        "--username=tester", "--pwfile=" + folder / "password", folder / "data"},
            .as_nobody = true});
  const std::string draft = archive + "." + std::to_string(getpid());
  must_run({{"tar", "--create", "--file", draft, "--directory", folder.path(), "data"}});
  fs::rename(draft, archive);
  return archive;
}

}  // namespace

PostgresServer::PostgresServer(bool syncs) : syncs_(syncs) {
  let_everyone_in(folder_);
  must_run({{"tar", "--extract", "--file", empty_cluster(), "--directory", folder_.path()}});
  if (geteuid() == 0) must_run({{"chown", "--recursive", "65534:65534", folder_ / "data"}});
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
