// samples/asio_server, with real clients on loopback.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

std::string request_for(std::size_t size) { return "GET /" + std::to_string(size) + " HTTP/1.1\r\n\r\n"; }

class Client {
 public:
  enum class Reply { whole, none, broken };

  explicit Client(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval limit{.tv_sec = patience.count(), .tv_usec = 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      close(socket_);
      throw std::runtime_error("cannot connect to the server");
    }
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { close(socket_); }

  void send(const std::string& text) const { ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL); }

  // False at the end of the stream.
  bool receive_some() {
    std::array<char, 65536> chunk{};
    const ssize_t size = recv(socket_, chunk.data(), chunk.size(), 0);
    if (size > 0) input_.append(chunk.data(), static_cast<std::size_t>(size));
    return size > 0;
  }

  Reply receive_reply(std::size_t size) {
    const std::string end_of_head = "Content-Length: " + std::to_string(size) + "\r\n\r\n";
    while (!contains(input_, end_of_head)) {
      if (!receive_some()) return input_.empty() ? Reply::none : Reply::broken;
    }
    const std::size_t start = input_.find(end_of_head) + end_of_head.size();
    while (input_.size() < start + size) {
      if (!receive_some()) return Reply::broken;
    }
    const bool is_right = input_.starts_with("HTTP/1.1 200") && input_[start] == 'a' &&
                          input_[start + size - 1] == static_cast<char>('a' + (size - 1) % 26);
    input_.erase(0, start + size);
    return is_right ? Reply::whole : Reply::broken;
  }

 private:
  int socket_;
  std::string input_;
};

TEST_CASE("the sample server drains on SIGTERM under load, and answers every request that it accepted") {
  constexpr std::size_t beyond_socket_buffers = std::size_t{32} << 20U;
  constexpr int busy_clients = 8, most_requests_each = 20'000, requests_before_signal = 200;
  Child server({.command = {ASIO_SERVER, "0"}});
  server.wait_for_output("ready");
  const int port = std::stoi(server.output().substr(std::string_view("port ").size()));

  Client silent(port), kept_alive(port), slow_reader(port), slow_writer(port);
  kept_alive.send(request_for(5));
  REQUIRE(kept_alive.receive_reply(5) == Client::Reply::whole);
  slow_reader.send(request_for(beyond_socket_buffers));
  REQUIRE(slow_reader.receive_some());
  // The answer to the first request shows that the server has read the start of the second.
  slow_writer.send(request_for(7) + "GET /9");
  REQUIRE(slow_writer.receive_reply(7) == Client::Reply::whole);

  std::atomic<int> whole = 0, broken = 0, closed = 0;
  std::vector<std::jthread> load;
  load.reserve(busy_clients);
  for (int index = 0; index < busy_clients; ++index) {
    load.emplace_back([&, client = std::make_unique<Client>(port), size = std::size_t{100} << index] {
      for (int sent = 0; sent < most_requests_each; ++sent) {
        client->send(request_for(size));
        const Client::Reply reply = client->receive_reply(size);
        ++(reply == Client::Reply::whole ? whole : reply == Client::Reply::none ? closed : broken);
        if (reply != Client::Reply::whole) return;
      }
    });
  }
  REQUIRE(eventually([&] { return whole >= requests_before_signal; }));

  kill(server.pid(), SIGTERM);
  CHECK(!silent.receive_some());
  CHECK(!kept_alive.receive_some());
  load.clear();
  CHECK(closed == busy_clients);
  CHECK(broken == 0);

  CHECK(!server.has_ended());
  slow_writer.send(" HTTP/1.1\r\n\r\n");
  CHECK(slow_writer.receive_reply(9) == Client::Reply::whole);
  CHECK(slow_reader.receive_reply(beyond_socket_buffers) == Client::Reply::whole);

  CHECK(server.wait() == 0);
  CHECK(server.errors().empty());
  CAPTURE(server.output(), server.errors(), whole.load());
  CHECK(contains(server.output(), "accepted " + std::to_string(whole + 4) + " requests"));
}

}  // namespace
}  // namespace poolstat::test
