// hold-outstanding: a cache keeps a finished request, and with it the hold that the shutdown waits for.
//
// expect --exiting: stuck hold-outstanding | root main | at requests.wait() | says "/missing", taken
//   | never says wait about
#include <poolstat/probes.hpp>

#include <string>
#include <vector>

#include "sample.hpp"

struct Request {
  std::string path;
  poolstat::HoldCounter::Hold in_flight;
};

int main() {
  sample::begin();
  poolstat::HoldCounter requests("requests in flight");
  std::vector<Request> recent_errors;
  for (const std::string path : {"/cart", "/missing", "/checkout"}) {
    Request request{path, requests.hold(path)};
    if (path == "/missing") recent_errors.push_back(std::move(request));
  }
  sample::ready();
  requests.wait();
}
