#include "record/region.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "record/clock.hpp"
#include "record/environment.hpp"
#include "record/kernel_text.hpp"
#include "record/prune.hpp"
#include "record/reader.hpp"

namespace poolstat::record {
namespace {

constexpr std::size_t first_piece_bytes = std::size_t{256} << 10U;
constexpr std::size_t largest_piece_bytes = std::size_t{8} << 20U;
static_assert(largest_piece_bytes >= max_block_bytes);
static_assert(first_piece_bytes % (std::size_t{64} << 10U) == 0, "each piece must start on a page of any size");

// Field 22 of /proc/self/stat. The second field is a name, which may hold spaces and brackets.
std::uint64_t own_start_ticks() {
  const std::string stat = kernel_text("/proc/self/stat");
  std::size_t at = stat.rfind(')');
  for (int field = 2; field < 22 && at != std::string::npos; ++field) at = stat.find(' ', at + 1);
  return at == std::string::npos ? 0 : std::strtoull(stat.c_str() + at, nullptr, 10);
}

// Growing a file past this limit would kill the process with SIGXFSZ.
bool within_file_size_limit(std::size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

// A process holds a flock on its record for as long as it lives. Unlike a pid, the lock can be tested from another
// container.
bool is_dead_record(int folder, const char* name) {
  std::string_view stem = name;
  if (!stem.ends_with(file_suffix)) return false;
  stem.remove_suffix(file_suffix.size());
  if (stem.find_first_not_of("0123456789-") != std::string_view::npos || std::ranges::count(stem, '-') != 2)
    return false;
  const int file = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  const bool is_unlocked = flock(file, LOCK_EX | LOCK_NB) == 0;
  close(file);
  return is_unlocked;
}

}  // namespace

Region::Region() {
  const ClockReading origin = read_both_clocks(clock_source());
  int directory_error = 0;
  if (const char* directory = std::getenv("POOLSTAT_DIR"); directory != nullptr && *directory != '\0') {
    if (!environment_is_trusted()) {
      directory_error = EPERM;
    } else if (!open_file(directory)) {
      directory_error = errno;
      remove_file();
    }
  }
  if (descriptor_ >= 0 || open_memfd()) {
    header_ = reinterpret_cast<Header*>(unused_.data());
    unused_ = unused_.subspan(sizeof(Header));
  }

  header_->version.set(format_version_without_lanes);
  header_->header_bytes.set(sizeof(Header));
  header_->used_bytes.set(sizeof(Header));
  header_->pid.set(static_cast<std::uint64_t>(getpid()));
  header_->start_ticks.set(own_start_ticks());
  header_->boot_id.set(boot_id());
  header_->directory_error.set(static_cast<std::uint64_t>(directory_error));
  header_->clock_source.set(static_cast<std::uint64_t>(clock_source()));
  header_->origin_ticks.set(origin.ticks);
  header_->origin_time.set(static_cast<std::uint64_t>(origin.time.count()));
  const double rate = nanoseconds_per_tick(origin, read_both_clocks(clock_source()));
  header_->nanoseconds_per_tick.set(std::bit_cast<std::uint64_t>(rate));
  header_->magic.set(magic);
}

Region::~Region() {
  for (const std::span<std::byte> piece : pieces_) munmap(piece.data(), piece.size());
  if (descriptor_is_ours()) close(descriptor_);
}

bool Region::open_file(const std::string& directory) {
  std::array<char, PATH_MAX> absolute{};  // the program may change its directory before the file is removed
  if (realpath(directory.c_str(), absolute.data()) == nullptr) return false;
  std::array<FileAge, dead_records_kept> kept;
  prune(absolute.data(), is_dead_record, kept);
  const std::string stem =
      std::string(absolute.data()) + '/' + std::to_string(getpid()) + '-' + std::to_string(own_start_ticks()) + '-';
  // Each static copy of the library takes the next number.
  for (int copy = 1; copy <= 100; ++copy) {
    std::string path = stem + std::to_string(copy) + std::string(file_suffix);
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
      // flock blocks only if another process is pruning, and has just found this file unlocked.
      while (flock(descriptor, LOCK_SH) != 0 && errno == EINTR) {
      }
      path_ = std::move(path);
      return adopt(descriptor);
    }
    if (errno != EEXIST) break;
  }
  return false;
}

bool Region::open_memfd() {
  const int descriptor = memfd_create(std::string(memfd_name).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) return false;
  fchmod(descriptor, 0600);
  fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK);
  return adopt(descriptor);
}

bool Region::adopt(int descriptor) {
  if (descriptor <= STDERR_FILENO) {  // a daemon that closed its standard streams would print into the record
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    if (moved < 0) return false;
    descriptor = moved;
  }
  struct stat status{};
  fstat(descriptor, &status);
  descriptor_ = descriptor;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (grow()) return true;
  const int error = errno;
  close(descriptor_);
  descriptor_ = -1;
  errno = error;
  return false;
}

// The program may have closed every descriptor, and opened a file of its own under this number.
bool Region::descriptor_is_ours() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool Region::grow(std::size_t at_least) {
  const std::size_t bytes =
      std::clamp(std::max(file_bytes_, std::bit_ceil(at_least)), first_piece_bytes, largest_piece_bytes);
  if (file_bytes_ + bytes > max_record_bytes || !within_file_size_limit(file_bytes_ + bytes)) {
    errno = EFBIG;
    return false;
  }
  if (!descriptor_is_ours()) return false;
  const auto offset = static_cast<off_t>(file_bytes_);
  if (path_.empty()) {
    if (ftruncate(descriptor_, offset + static_cast<off_t>(bytes)) != 0) return false;
  } else if (const int error = posix_fallocate(descriptor_, offset, static_cast<off_t>(bytes)); error != 0) {
    errno = error;  // a sparse file would have turned a full disk into SIGBUS
    return false;
  }
  pieces_.reserve(pieces_.size() + 1);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, offset);
  if (memory == MAP_FAILED) return false;
  if (!unused_.empty()) carve(BlockKind::padding, unused_.size());
  unused_ = pieces_.emplace_back(static_cast<std::byte*>(memory), bytes);
  file_bytes_ += bytes;
  return true;
}

std::byte* Region::append(BlockKind kind, std::size_t bytes) {
  if (unused_.size() < bytes && (descriptor_ < 0 || !grow(bytes))) return nullptr;
  return carve(kind, bytes);
}

std::byte* Region::carve(BlockKind kind, std::size_t bytes) {
  std::byte* block = unused_.data();
  unused_ = unused_.subspan(bytes);
  auto* header = reinterpret_cast<BlockHeader*>(block);
  header->kind.set(static_cast<std::uint64_t>(kind));
  header->bytes.set(bytes);
  header_->used_bytes.bump(bytes);
  return block;
}

void Region::remove_file() {
  if (!path_.empty()) unlink(path_.c_str());
  if (descriptor_ < 0) path_.clear();
}

void Region::detach_from_parent() {
  for (const std::span<std::byte> piece : pieces_) {
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    if (mmap(piece.data(), piece.size(), PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) {
      // Better to fault in the child than to corrupt the parent's record.
      mprotect(piece.data(), piece.size(), PROT_NONE);
    }
  }
  if (descriptor_is_ours()) close(descriptor_);
  descriptor_ = -1;
  path_.clear();
  unused_ = {};
}

}  // namespace poolstat::record
