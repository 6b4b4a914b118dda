// The tree of the processes that the report covers, and their connections.
#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html/parts.hpp"

namespace poolstat::render::html {
namespace {

struct ProcessNode {
  std::string name, title;
  Threads threads;
  std::set<model::Pid> children;
  const model::Sockets* sockets = nullptr;
  bool has_parent = false, is_on_a_chain = false, has_root_cause = false, is_drawn = false;
};
using ProcessNodes = std::map<model::Pid, ProcessNode>;

ProcessNodes find_processes(const model::Report& report) {
  ProcessNodes nodes;
  nodes[report.pid].name = report.process_name;
  const auto adopt = [&](model::Pid parent, model::Pid child) {
    nodes[parent].children.insert(child);
    nodes[child].has_parent = true;
  };
  for (const model::ReportedThread& thread : report.threads) {
    ProcessNode& node = nodes[thread.pid];
    node.threads.push_back(&thread);
    if (node.name.empty() || (thread.tid == thread.pid && thread.pid != report.pid)) node.name = thread.name;
    for (const model::Pid child : thread.children) adopt(thread.pid, child);
    for (const model::Peer& child : thread.wait.children) {
      adopt(thread.pid, child.pid);
      if (nodes[child.pid].name.empty()) nodes[child.pid].name = child.name;
    }
  }
  for (const model::Finding& finding : report.findings) {
    for (const model::Link& link : finding.chain) {
      ProcessNode& node = nodes[link.pid != 0 ? link.pid : report.pid];
      node.is_on_a_chain = true;
      node.has_root_cause |= finding.has_root_at(link) && finding.severity == model::Severity::error;
      if (!link.process_title.empty()) node.title = link.process_title;
      if (link.sockets) node.sockets = &*link.sockets;
    }
  }
  return nodes;
}

void add_connections(Markup& page, const model::ConnectionGroup& group) {
  const bool is_inbound = group.direction == model::Direction::inbound;
  const bool is_known = group.direction != model::Direction::unknown;
  const std::string noun = (is_known ? std::string(model::name_of(group.direction)) + " " : "") +
                           (group.kind == model::DescriptorKind::tcp ? "TCP connection" : "local connection");
  page.add("<p>{}{} {} <code>{}</code>", model::format_count(group.count, noun),
           group.client.empty() ? "" : " from " + group.client,
           !is_known    ? "with"
           : is_inbound ? "on"
                        : "to",
           group.address);
  if (group.peer) {
    page.add("; at the other end is <bdi>{}</bdi> (process {}){}", group.peer->title, group.peer->pid,
             group.peer->is_stopped ? ", which is stopped" : "");
  }
  if (group.unanswered > 0) page.add("; the client spoke last on {}", group.unanswered);
  if (group.closed_by_peer > 0) page.add("; {} closed by the peer", group.closed_by_peer);
  if (group.shortest_silence) page.add("; silent for {}", model::format_duration(*group.shortest_silence));
  if (group.unread > 0) page.add("; {} unread", model::format_bytes(group.unread));
  if (group.unsent > 0) page.add("; {} unsent", model::format_bytes(group.unsent));
  if (group.bytes_moved > 0) page.add("; {} moved while it was watched", model::format_bytes(group.bytes_moved));
  page.add(".</p>");
}

void add_sockets(Markup& page, const model::Sockets& sockets) {
  page.add(R"(<div class="connections">)");
  for (const std::string& address : sockets.listening) page.add("<p>Listens on <code>{}</code>.</p>", address);
  for (const model::ConnectionGroup& group : sockets.connections) add_connections(page, group);
  page.add(R"(<p class="faint">{} in all. While it was watched, {} opened and {} closed.</p></div>)",
           model::format_count(sockets.count, "connection"), sockets.opened, sockets.closed);
}

void add_process(Markup& page, const ReportIndex& index, ProcessNodes& nodes, model::Pid pid, std::size_t depth) {
  constexpr std::size_t deepest = 12;  // Deeper processes start a tree of their own.
  ProcessNode& node = nodes[pid];
  if (node.is_drawn || depth > deepest) return;
  node.is_drawn = true;
  page.add("<li><p><b><bdi>{}</bdi></b> (process {})", node.name, pid);
  if (!node.threads.empty()) {
    page.add(", ");
    index.add_link(page, node.threads.front()->tid, model::format_count(node.threads.size(), "thread"));
    page.add(", {}{}", node.threads.size() > 1 ? "one of them " : "", node.threads.front()->doing);
  }
  if (node.is_on_a_chain && nodes.size() > 1)
    page.add(R"( <b class="tag {}">{}</b>)", node.has_root_cause ? "error" : "",
             node.has_root_cause ? "root cause" : "on a chain");
  page.add("</p>");
  if (!node.title.empty()) page.add(R"(<p class="faint"><code>{}</code></p>)", node.title);
  if (node.sockets != nullptr) add_sockets(page, *node.sockets);
  page.add("<ul>");
  for (const model::Pid child : node.children) add_process(page, index, nodes, child, depth + 1);
  page.add("</ul></li>\n");
}

}  // namespace

void add_processes(Markup& page, const ReportIndex& index) {
  ProcessNodes nodes = find_processes(index.report());
  if (nodes.size() == 1 && nodes.begin()->second.sockets == nullptr) return;
  page.add(R"(<ul class="tree">)");
  add_process(page, index, nodes, index.report().pid, 0);
  for (const bool with_parent : {false, true}) {
    for (const auto& [pid, node] : nodes) {
      if (node.has_parent == with_parent) add_process(page, index, nodes, pid, 0);
    }
  }
  page.add("</ul>");
}

}  // namespace poolstat::render::html
