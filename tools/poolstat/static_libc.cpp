// What the static tool has in place of the functions for which even a static glibc loads shared objects. Those would
// be the host's, built for another glibc. static.cmake has the linker send each call here.
#include <arpa/inet.h>
#include <netdb.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace poolstat::tool {

void* refuse_library(const char* file, int mode) __asm__("__wrap_dlopen");
const char* explain_refusal() __asm__("__wrap_dlerror");
int parse_numeric_host(const char* host, const char* port, const addrinfo* hints,
                       addrinfo** result) __asm__("__wrap_getaddrinfo");
void free_numeric_host(addrinfo* result) __asm__("__wrap_freeaddrinfo");

namespace {

struct NumericHost : addrinfo {
  sockaddr_in ipv4;
  sockaddr_in6 ipv6;
};

}  // namespace

void* refuse_library(const char* /*file*/, int /*mode*/) { return nullptr; }

const char* explain_refusal() { return "this is the static poolstat, which loads no library"; }

// Knows addresses, and no name but localhost.
int parse_numeric_host(const char* host, const char* port, const addrinfo* hints, addrinfo** result) {
  if (host == nullptr) return EAI_NONAME;
  if (std::strcmp(host, "localhost") == 0) host = "127.0.0.1";
  const in_port_t number = port == nullptr ? 0 : htons(static_cast<in_port_t>(std::strtoul(port, nullptr, 10)));

  auto* found = new (std::nothrow) NumericHost{};
  if (found == nullptr) return EAI_MEMORY;
  if (inet_pton(AF_INET, host, &found->ipv4.sin_addr) == 1) {
    found->ai_family = found->ipv4.sin_family = AF_INET;
    found->ipv4.sin_port = number;
    found->ai_addr = reinterpret_cast<sockaddr*>(&found->ipv4);
    found->ai_addrlen = sizeof found->ipv4;
  } else if (inet_pton(AF_INET6, host, &found->ipv6.sin6_addr) == 1) {
    found->ai_family = found->ipv6.sin6_family = AF_INET6;
    found->ipv6.sin6_port = number;
    found->ai_addr = reinterpret_cast<sockaddr*>(&found->ipv6);
    found->ai_addrlen = sizeof found->ipv6;
  } else {
    delete found;
    return EAI_NONAME;
  }
  found->ai_socktype = hints != nullptr ? hints->ai_socktype : SOCK_STREAM;
  *result = found;
  return 0;
}

void free_numeric_host(addrinfo* result) { delete static_cast<NumericHost*>(result); }

}  // namespace poolstat::tool
