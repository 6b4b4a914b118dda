// A client for the servers that these tests start, all on loopback.
#pragma once

#include <string>

#include "support/child.hpp"

namespace poolstat::test {

struct Reply {
  int status = 0;  // 0 if there was no answer
  std::string body;
};

inline Reply fetch(const std::string& url, const Words& options = {}) {
  Words command{"curl", "--silent", "--noproxy", "*", "--max-time", "60", "--write-out", "%{http_code}", url};
  command.insert(command.end(), options.begin(), options.end());
  const std::string output = run({command}).output;
  return {std::stoi(output.substr(output.size() - 3)), output.substr(0, output.size() - 3)};
}

// The address that a server prints once it listens.
inline std::string url_of(Child& server) {
  server.wait_for_output("\n");
  const std::string output = server.output();
  const std::size_t start = output.find("http://");
  return output.substr(start, output.find('\n') - start);
}

}  // namespace poolstat::test
