#include "durable/owner_locks.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace poolstat::durable {
namespace {

class OwnersFile {
 public:
  explicit OwnersFile(const std::string& store_path) : path_(store_path + "-owners") {
    struct stat store{};
    if (stat(store_path.c_str(), &store) != 0) fail();
    descriptor_ = open(path_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, store.st_mode & 0666);
    if (descriptor_ < 0) fail();
    // A run as root must not lock the store's own user out. Other users must not even try, because a service's
    // system call filter may kill it for this call.
    [[maybe_unused]] const int status = geteuid() == 0 ? fchown(descriptor_, store.st_uid, store.st_gid) : 0;
  }
  OwnersFile(const OwnersFile&) = delete;
  OwnersFile& operator=(const OwnersFile&) = delete;
  ~OwnersFile() { close(descriptor_); }

  // Returns the type that the kernel left in the request.
  short control(int command, short type, std::int64_t owner) const {
    struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = owner, .l_len = 1};
    if (fcntl(descriptor_, command, &range) != 0) fail();
    return range.l_type;
  }

  [[nodiscard]] void* map() const {
    void* const mapping = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, descriptor_, 0);
    if (mapping == MAP_FAILED) fail();
    return mapping;
  }

 private:
  [[noreturn]] void fail() const { throw std::system_error(errno, std::generic_category(), "cannot use " + path_); }

  std::string path_;
  int descriptor_ = -1;
};

}  // namespace

// The lock lasts as long as anything refers to the open file, and here a mapping does. A descriptor would pass to
// forked children, and a child that outlived this process would keep its jobs from being recovered. A mapping can be
// withheld from children, with MADV_DONTFORK.
OwnerLock::OwnerLock(const std::string& store_path, std::int64_t owner) {
  const OwnersFile file(store_path);
  file.control(F_OFD_SETLK, F_RDLCK, owner);
  mapping_ = file.map();
  madvise(mapping_, 1, MADV_DONTFORK);
}

OwnerLock::~OwnerLock() { munmap(mapping_, 1); }

bool is_locked(const std::string& store_path, std::int64_t owner) {
  return OwnersFile(store_path).control(F_OFD_GETLK, F_WRLCK, owner) != F_UNLCK;
}

}  // namespace poolstat::durable
