// A small HTTP server, made of asio coroutines, that drains on SIGTERM. `GET /N` answers with N letters.
//
//   asio_server 8080 &
//   curl localhost:8080/26
//
// A request is accepted once its first byte has been read. On SIGTERM the server stops listening, closes the
// connections that are between requests, and answers every accepted request in full before it exits.
#include <asio/co_spawn.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read_until.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/write.hpp>
#include <atomic>
#include <charconv>
#include <iostream>
#include <mutex>
#include <poolstat/asio.hpp>
#include <poolstat/lifecycle.hpp>
#include <set>

namespace {

using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr std::size_t max_request_bytes = 8192;
constexpr std::size_t max_body_bytes = std::size_t{64} << 20U;
constexpr auto request_limit = 15s;  // so that a stalled client cannot use up the shutdown's budget
constexpr auto linger_limit = 1s;
constexpr auto pause_after_accept_error = 50ms;

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::string make_reply(std::string_view request, bool is_last) {
  constexpr std::string_view prefix = "GET /";
  std::optional<std::size_t> size;
  if (request.starts_with(prefix)) {
    request.remove_prefix(prefix.size());
    size = parse_number<std::size_t>(request.substr(0, request.find(' ')));
  }
  if (size > max_body_bytes) size.reset();
  std::string body = "abcdefghijklmnopqrstuvwxyz";
  while (body.size() < size.value_or(0)) body += body;
  body.resize(size.value_or(0));
  return std::string(size ? "HTTP/1.1 200 OK" : "HTTP/1.1 400 Bad Request") + (is_last ? "\r\nConnection: close" : "") +
         "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

// The pool counts the exception as a failed task, and reports it.
void rethrow_if_failed(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

// Used only on the strand of its socket.
struct Connection : std::enable_shared_from_this<Connection> {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)), deadline(socket.get_executor()) {}

  void close_after(std::chrono::seconds limit) {
    deadline.expires_after(limit);
    deadline.async_wait([self = shared_from_this()](asio::error_code error) {
      if (!error) std::ignore = self->socket.close(error);
    });
  }

  tcp::socket socket;
  asio::steady_timer deadline;
  bool is_idle = false;  // it waits for the first byte of a request
};

class Server {
 public:
  Server(poolstat::Executor& http, poolstat::Executor& cpu, std::uint16_t port)
      : cpu_(cpu),
        executor_(poolstat::asio_executor(http, "connection")),
        acceptor_(asio::make_strand(poolstat::asio_executor(http, "accept")), {asio::ip::address_v4::loopback(), port}),
        port_(acceptor_.local_endpoint().port()) {}

  void start() { asio::co_spawn(acceptor_.get_executor(), accept_connections(), rethrow_if_failed); }

  // A pending accept or read is outstanding work, so the drain would wait for these forever.
  void stop_intake() {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(); });
    for (const std::shared_ptr<Connection>& connection : connections_) {
      asio::post(connection->deadline.get_executor(), [connection] {
        asio::error_code ignored;
        if (connection->is_idle) std::ignore = connection->socket.cancel(ignored);
      });
    }
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::uint64_t accepted_requests() const { return accepted_requests_; }

 private:
  awaitable<void> accept_connections() {
    asio::steady_timer pause(acceptor_.get_executor());
    while (acceptor_.is_open()) {
      const asio::any_io_executor strand = asio::make_strand(executor_);
      asio::error_code error;
      tcp::socket socket = co_await acceptor_.async_accept(strand, asio::redirect_error(use_awaitable, error));
      if (!error) {
        add_connection(std::make_shared<Connection>(std::move(socket)));
      } else if (acceptor_.is_open()) {  // out of descriptors, for example
        pause.expires_after(pause_after_accept_error);
        co_await pause.async_wait(use_awaitable);
      }
    }
  }

  void add_connection(const std::shared_ptr<Connection>& connection) {
    {
      const std::lock_guard lock(mutex_);
      connections_.insert(connection);
    }
    asio::co_spawn(connection->socket.get_executor(), serve(*connection),
                   [this, connection](const std::exception_ptr& error) {
                     connection->deadline.cancel();
                     const std::lock_guard lock(mutex_);
                     connections_.erase(connection);
                     rethrow_if_failed(error);
                   });
  }

  // An error of the socket means that the client has gone, which is no failure of the server.
  awaitable<void> serve(Connection& connection) {
    asio::error_code error;
    auto token = asio::redirect_error(use_awaitable, error);
    std::array<char, 1024> chunk{};
    std::string input;
    for (bool is_last = false; !is_last;) {
      if (input.empty()) {
        if (is_stopping_) co_return;
        connection.deadline.cancel();
        connection.is_idle = true;
        const std::size_t size = co_await connection.socket.async_read_some(asio::buffer(chunk), token);
        connection.is_idle = false;
        if (error) co_return;
        input.assign(chunk.data(), size);
      }
      ++accepted_requests_;
      connection.close_after(request_limit);
      const std::size_t size = co_await asio::async_read_until(
          connection.socket, asio::dynamic_buffer(input, max_request_bytes), "\r\n\r\n", token);
      if (error) co_return;

      is_last = is_stopping_;
      poolstat::Future<std::string> made =
          cpu_.submit("reply", [request = input.substr(0, size), is_last] { return make_reply(request, is_last); });
      input.erase(0, size);
      const std::string reply = co_await poolstat::async_get(std::move(made), use_awaitable);
      co_await asio::async_write(connection.socket, asio::buffer(reply), token);
      if (error) co_return;
    }

    // Closing a socket that has unread input resets it, and the client could then lose the end of its reply.
    std::ignore = connection.socket.shutdown(tcp::socket::shutdown_send, error);
    connection.close_after(linger_limit);
    while (!error) co_await connection.socket.async_read_some(asio::buffer(chunk), token);
  }

  poolstat::Executor& cpu_;
  const poolstat::AsioExecutor executor_;
  tcp::acceptor acceptor_;
  const std::uint16_t port_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<std::uint64_t> accepted_requests_ = 0;
  std::mutex mutex_;  // guards `connections_`
  std::set<std::shared_ptr<Connection>> connections_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<std::uint16_t> port = argc == 2 ? parse_number<std::uint16_t>(argv[1]) : std::nullopt;
  if (!port) {
    std::cerr << "Usage: asio_server PORT, where 0 picks a free port\n";
    return 2;
  }
  poolstat::Lifecycle app({.budget = 25s});
  poolstat::Executor cpu({.name = "cpu"});
  poolstat::Executor http({.name = "http", .core_threads = 2});
  Server server(http, cpu, *port);

  app.phase("stop intake", [&] { server.stop_intake(); });
  app.phase("drain requests", http, {.drain = 18s});
  app.phase("drain cpu", cpu);  // last, because requests use it while they drain

  server.start();
  std::cout << "port " << server.port() << " ready\n" << std::flush;
  const int status = app.run_until_signal();
  std::cout << "accepted " << server.accepted_requests() << " requests\n";
  return status;
} catch (const std::exception& error) {
  std::cerr << "asio_server: " << error.what() << '\n';
  return 1;
}
