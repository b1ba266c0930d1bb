#include "base/store.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/cache.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_store(size_t size, int cause) {
  fail(ExitCode::unexpected,
       "{}: cannot hold {} of prepared data: {}; free some space, or set TRAINHOST_CACHE to "
       "another folder",
       cache_folder("data").string(), format_bytes(size), std::strerror(cause));
}

int nameless_file(size_t size) {
  const fs::path folder = cache_folder("data");
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_store(size, error.value());
  std::string name = folder / "XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) fail_to_store(size, errno);
  unlink(name.c_str());
  return file;
}

// A write to a mapped page for which the disk has no room is a crash, and not an error.
void claim_space(int file, size_t size) {
#ifdef __linux__
  const int cause = posix_fallocate(file, 0, static_cast<off_t>(size));
#else
  const int cause = ftruncate(file, static_cast<off_t>(size)) == 0 ? 0 : errno;
#endif
  if (cause != 0) fail_to_store(size, cause);
}

struct stat facts_of(int file) {
  struct stat facts{};
  fstat(file, &facts);
  return facts;
}

// In another container, the same process number is another process.
std::string handle_of(const std::string& path, int file) {
  const struct stat facts = facts_of(file);
  return fmt::format("{} {} {}", path, facts.st_dev, facts.st_ino);
}

bool is_large(const fs::path& file) {
  std::error_code unknown;  // as for a pipe
  return fs::file_size(file, unknown) >= least_mapped_bytes() && !unknown;
}

}  // namespace

size_t least_mapped_bytes() {
  static const size_t bytes = [] {
    const char* given = std::getenv("TRAINHOST_MAP_FROM");
    if (given == nullptr || *given == '\0') return size_t{256} << 20U;
    const double number = parse_real(given).value_or(0);
    if (number >= 1 && number <= 1e18) return static_cast<size_t>(number);
    reject("TRAINHOST_MAP_FROM is {}; give a number of bytes, such as 4e9", quote(given));
  }();
  return bytes;
}

Block Block::borrowed(size_t used) const {
  Block block;
  block.data_ = data_;
  block.size_ = used;
  block.is_borrowed_ = true;
  return block;
}

Block::~Block() {
  if (is_borrowed_) return;
  if (!is_file()) {
    std::free(data_);
    return;
  }
  if (data_ != nullptr) munmap(data_, size_);
  close(file_);
}

void Block::swap(Block& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(file_, other.file_);
  std::swap(is_borrowed_, other.is_borrowed_);
}

void Block::remap(size_t size, bool is_writable) {
  if (data_ != nullptr) munmap(std::exchange(data_, nullptr), std::exchange(size_, 0));
  if (size == 0) return;
  void* place =
      mmap(nullptr, size, PROT_READ | (is_writable ? PROT_WRITE : 0), MAP_SHARED, file_, 0);
  if (place == MAP_FAILED) {
    fail(ExitCode::unexpected,
         "{} of data cannot be mapped: {}; raise `ulimit -v`, or use a local disk",
         format_bytes(size), std::strerror(errno));
  }
  data_ = place;
  size_ = size;
}

Block Block::map(const fs::path& file) {
  Block block;
  block.file_ = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (!block.is_file()) reject("{}: cannot be read: {}", file.string(), std::strerror(errno));
  block.remap(facts_of(block.file_).st_size, false);
  return block;
}

void Block::move_to(int file, size_t size, size_t used) {
  Block mapped;
  mapped.file_ = file;
  if (size > 0) claim_space(file, size);
  mapped.remap(size, true);
  if (used > 0) std::memcpy(mapped.data_, data_, used);
  swap(mapped);
}

void Block::grow(size_t size, size_t used) {
  if (is_file()) {
    claim_space(file_, size);
    remap(size, true);
  } else if (size >= least_mapped_bytes()) {
    move_to(nameless_file(size), size, used);
  } else {
    void* place = std::realloc(data_, size);
    if (place == nullptr) throw std::bad_alloc();
    data_ = place;
    size_ = size;
  }
}

void Block::finish_writing(size_t used) {
  if (!is_file()) return;
  if (ftruncate(file_, static_cast<off_t>(used)) != 0) fail_to_store(used, errno);
  remap(used, true);
  // Reading ahead of a shuffled sample would fetch, and push out, many times its size.
  madvise(data_, size_, MADV_RANDOM);
}

std::string Block::share([[maybe_unused]] size_t used) {
#ifdef __linux__
  if (!is_file()) {
    const int file = memfd_create("trainhost data", MFD_CLOEXEC);
    if (file < 0) return "";
    move_to(file, used, used);
  }
  finish_writing(used);
  return handle_of(fmt::format("/proc/{}/fd/{}", getpid(), file_), file_);
#else
  return "";
#endif
}

std::optional<Block> Block::adopt(const std::string& handle) {
  const std::string path = handle.substr(0, handle.find(' '));
  Block block;
  block.file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (!block.is_file() || handle_of(path, block.file_) != handle) return std::nullopt;
  block.remap(facts_of(block.file_).st_size, false);
  madvise(block.data_, block.size_, MADV_RANDOM);
  return block;
}

Store<char> store_bytes(const fs::path& file) {
  return is_large(file) ? Store<char>(Block::map(file)) : Store<char>(read_bytes(file));
}

Store<char> store_text_file(const fs::path& file, const std::string& name,
                            const std::string& encoding) {
  Store<char> bytes = store_bytes(file);
  // Decoding would only copy printable ASCII. This loop vectorises.
  uint8_t changes = encoding == kUsualEncoding ? 0 : 1;
  for (const char c : bytes)
    changes |= static_cast<uint8_t>(static_cast<int8_t>(c) < ' ' && c != '\n' && c != '\t');
  if (changes == 0) return bytes;
  Store<char> text;
  text.reserve(bytes.size());
  decode_in_pieces(view_of(bytes), name, encoding,
                   [&](std::string_view piece) { text.append(piece); });
  return text;
}

}  // namespace trainhost
