#include "capture/ipc/connections.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "capture/procfs/command_line.hpp"
#include "capture/procfs/files.hpp"
#include "capture/procfs/freezer.hpp"

namespace poolstat::capture {
namespace {

using model::ConnectionGroup;
using model::DescriptorKind;
using model::Direction;

constexpr std::size_t group_limit = 32, listener_limit = 8, descriptors_kept = 8;

const Socket* find_socket(const OpenSockets& open, std::uint64_t inode) {
  if (!open.table) return nullptr;
  const auto found = open.table->find(inode);
  return found != open.table->end() ? &found->second : nullptr;
}

bool is_connection(const OpenSockets& open, const Socket& socket, int number) {
  if (socket.listening || socket.datagrams || open.numbers.contains(socket.peer_inode)) return false;
  if (socket.kind == DescriptorKind::tcp) return !socket.remote.empty();
  const bool is_output = number == STDOUT_FILENO || number == STDERR_FILENO;
  return socket.kind == DescriptorKind::unix_socket && socket.direction != Direction::unknown &&
         (!is_output || socket.direction == Direction::inbound);
}

std::set<std::uint64_t> connections_in(const OpenSockets& open) {
  std::set<std::uint64_t> inodes;
  for (const auto& [inode, number] : open.numbers) {
    const Socket* socket = find_socket(open, inode);
    if (socket != nullptr && is_connection(open, *socket, number)) inodes.insert(inode);
  }
  return inodes;
}

// Of several processes that share the other end, the one with the lowest id is most often the parent of the rest.
Pid peer_of(Pid self, const OpenSockets& open, const Socket& socket) {
  if (socket.peer_inode == 0 || !open.holders) return 0;
  const auto& holders = open.holders->with_socket(socket.peer_inode);
  const auto other = std::ranges::find_if(holders, [&](const OpenFile& holder) { return holder.pid != self; });
  return other != holders.end() ? other->pid : 0;
}

void name_peer(model::LocalPeer& peer) {
  const auto proc = Proc::find(peer.pid);
  if (!proc) return;
  const model::ThreadState state = proc->first_stat().state;
  peer.is_stopped = state == model::ThreadState::stopped || state == model::ThreadState::traced || is_frozen(*proc);
  peer.title = title_of(*proc);
}

void add_connection(ConnectionGroup& group, const Socket& socket, const Socket* before, int number) {
  ++group.count;
  if (group.descriptors.size() < descriptors_kept) group.descriptors.push_back(number);
  group.unread += socket.unread;
  group.unsent += socket.unsent;
  if (!socket.traffic) return;
  const TcpTraffic& traffic = *socket.traffic;
  const Span silence = std::min(traffic.since_sent, traffic.since_received);
  group.shortest_silence = std::min(group.shortest_silence.value_or(silence), silence);
  group.longest_silence = std::max(group.longest_silence.value_or(silence), silence);
  if (before != nullptr && before->traffic)
    group.bytes_moved += traffic.bytes - std::min(traffic.bytes, before->traffic->bytes);
  group.closed_by_peer += traffic.is_closed_by_peer ? 1 : 0;
  const bool client_spoke_last =
      socket.direction == Direction::inbound
          ? traffic.has_received && (!traffic.has_sent || traffic.since_received < traffic.since_sent)
          : traffic.has_sent && (!traffic.has_received || traffic.since_sent < traffic.since_received);
  group.unanswered += client_spoke_last && socket.direction != Direction::unknown ? 1 : 0;
}

std::vector<ConnectionGroup> group_connections(Pid pid, const OpenSockets& first, const OpenSockets& last,
                                               const std::set<std::uint64_t>& inodes) {
  std::map<std::tuple<Direction, std::string, std::string, Pid>, ConnectionGroup> by_peer;
  for (const std::uint64_t inode : inodes) {
    const Socket& socket = *find_socket(last, inode);
    const bool is_inbound = socket.direction == Direction::inbound;
    const std::string& address = is_inbound ? socket.local : socket.remote;
    const std::string client =
        is_inbound && socket.kind == DescriptorKind::tcp ? socket.remote.substr(0, socket.remote.rfind(':')) : "";
    const Pid peer = peer_of(pid, last, socket);
    ConnectionGroup& group = by_peer[{socket.direction, address, client, peer}];
    if (group.count == 0)
      group = {.kind = socket.kind, .direction = socket.direction, .address = address, .client = client};
    if (const Socket* other_end = peer != 0 ? find_socket(last, socket.peer_inode) : nullptr)
      group.peer = {.pid = peer, .unread = (group.peer ? group.peer->unread : 0) + other_end->unread};
    add_connection(group, socket, find_socket(first, inode), last.numbers.at(inode));
  }
  std::vector<ConnectionGroup> groups;
  groups.reserve(by_peer.size());
  for (auto& [key, group] : by_peer) groups.push_back(std::move(group));
  // A group in which data is held up or is moving says more than a larger one that is idle.
  std::ranges::stable_sort(groups, std::greater(), [](const ConnectionGroup& group) {
    return std::pair(group.bytes_moved > 0 || group.unsent > 0 || (group.peer && group.peer->unread > 0), group.count);
  });
  groups.resize(std::min(groups.size(), group_limit));
  std::ranges::stable_sort(groups, std::greater(), &ConnectionGroup::count);
  for (ConnectionGroup& group : groups) {
    if (group.peer) name_peer(*group.peer);
  }
  return groups;
}

}  // namespace

OpenSockets read_open_sockets(const Proc& proc, SystemTables& tables, Clock::time_point not_before, bool with_holders) {
  constexpr std::string_view prefix = "socket:[";
  OpenSockets open;
  for (const auto& [number, link] : numbered_links(proc.path("fd/"))) {
    if (link.starts_with(prefix))
      open.numbers.try_emplace(parse_number(std::string_view(link).substr(prefix.size())).value_or(0), number);
  }
  if (open.numbers.empty()) return open;
  open.table = tables.sockets(proc, not_before);
  const auto has_local_peer = [&](std::uint64_t inode) { return find_socket(open, inode)->peer_inode != 0; };
  if (with_holders && std::ranges::any_of(connections_in(open), has_local_peer))
    open.holders = tables.open_files(not_before);
  return open;
}

model::Sockets describe_sockets(Pid pid, const OpenSockets& first, const OpenSockets& last) {
  const std::set<std::uint64_t> before = connections_in(first), now = connections_in(last);
  const auto kept = std::ranges::count_if(now, [&](std::uint64_t inode) { return first.numbers.contains(inode); });
  model::Sockets sockets{.connections = group_connections(pid, first, last, now),
                         .count = static_cast<std::uint32_t>(now.size()),
                         .opened = static_cast<std::uint32_t>(std::ssize(now) - kept),
                         .closed = static_cast<std::uint32_t>(std::ranges::count_if(
                             before, [&](std::uint64_t inode) { return !last.numbers.contains(inode); }))};
  for (const auto& [inode, number] : last.numbers) {
    const Socket* socket = find_socket(last, inode);
    if (socket != nullptr && socket->listening && sockets.listening.size() < listener_limit)
      sockets.listening.push_back(socket->local);
  }
  return sockets;
}

}  // namespace poolstat::capture
