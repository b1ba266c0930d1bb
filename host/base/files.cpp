#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/failure.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void report(const fs::path& path, int error) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  fail(ExitCode::unexpected, "{}: cannot be written: {}; {}, or choose another --output",
       path.string(), std::strerror(error), is_full ? "free some space" : "make it writable");
}

// Makes a rename outlast a power cut. Some file systems cannot, and the file is whole anyway.
void sync_folder_of(const fs::path& path) {
  const int folder =
      open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

fs::path link_target(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int count = 0; fs::is_symlink(path, error) && !is_stream(path); ++count) {
    if (count == kMostLinks) report(path, ELOOP);
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

// Hidden, and under a name that no other program uses. What a killed process left is removed.
fs::path fresh_partial(const fs::path& path) {
  fs::path partial = path.parent_path() / ("." + path.filename().string() + ".trainhost.partial");
  unlink(partial.c_str());
  return partial;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path, uint64_t kept_bytes, const fs::path& shown)
    : shown_(shown.empty() ? path : shown),
      size_(kept_bytes),
      is_stream_(is_stream(path)),
      descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) report(shown_, errno);
  // A device cannot be cut, and need not be.
  if (ftruncate(descriptor_, static_cast<off_t>(kept_bytes)) == 0 || errno == EINVAL) return;
  const int error = errno;
  close(descriptor_);
  report(shown_, error);
}

OutputFile::~OutputFile() {
  close(descriptor_);
}

void OutputFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void OutputFile::overwrite(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        is_stream_ && offset >= size_
            ? write(descriptor_, bytes.data(), bytes.size())
            : pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) report(shown_, written == 0 ? ENOSPC : errno);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void OutputFile::sync() {
#ifdef __APPLE__
  if (fcntl(descriptor_, F_FULLFSYNC) == 0) return;  // its fsync stops at the drive's cache
#endif
  if (fsync(descriptor_) != 0 && errno != EINVAL) report(shown_, errno);
}

Replacement::Replacement(const fs::path& path, Links links)
    : path_(links == Links::followed ? link_target(path) : path),
      partial_(is_stream(path_) ? fs::path() : fresh_partial(path_)),
      links_(links),
      file_(partial_.empty() ? path_ : partial_, 0, path) {
  struct stat old{};
  if (partial_.empty() || lstat(path_.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) return;
  // A group that cannot be kept must not have its rights go to another.
  const bool keeps_group = fchown(file_.descriptor(), old.st_uid, old.st_gid) == 0 ||
                           fchown(file_.descriptor(), -1, old.st_gid) == 0;
  fchmod(file_.descriptor(), old.st_mode & (keeps_group ? 0777U : 0707U));
}

Replacement::~Replacement() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

void Replacement::commit(Durability durability, const fs::path& backup) {
  if (partial_.empty()) return;
  if (durability == Durability::synced) file_.sync();
  std::error_code error;
  if (links_ == Links::followed && fs::is_regular_file(path_, error) &&
      fs::hard_link_count(path_, error) > 1) {
    // A rename would leave the file's other names with the old content.
    if (!fs::copy_file(partial_, path_, fs::copy_options::overwrite_existing, error))
      report(path_, error.value());
    return;
  }
  if (!backup.empty() && std::rename(path_.c_str(), backup.c_str()) != 0 && errno != ENOENT)
    report(backup, errno);
  if (std::rename(partial_.c_str(), path_.c_str()) != 0) report(path_, errno);
  if (durability == Durability::synced) sync_folder_of(path_);
}

void replace_file(const fs::path& path, std::string_view content, Durability durability) {
  Replacement replacement(path);
  replacement.file().append(content);
  replacement.commit(durability);
}

void write_output(const fs::path& path, std::string_view content) {
  Replacement replacement(path, Links::followed);
  replacement.file().append(content);
  replacement.commit(Durability::synced);
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  const fs::file_status status = fs::status(path, absent);
  return fs::is_fifo(status) || fs::is_character_file(status);
}

bool is_present(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

}  // namespace trainhost
