#include "run/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "failure.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void report(const fs::path& path, int error) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  fail(ExitCode::unexpected, "{}: cannot be written: {}; {}, or choose another --output",
       path.string(), std::strerror(error), is_full ? "free some space" : "make it writable");
}

// So that a rename outlasts a power cut. Some file systems cannot, and the file is whole anyway.
void sync_folder_of(const fs::path& path) {
  const int folder =
      open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace

OutputFile::OutputFile(const fs::path& path, uint64_t kept_bytes, const fs::path& shown)
    : shown_(shown.empty() ? path : shown),
      descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)),
      size_(kept_bytes) {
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
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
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

Replacement::Replacement(const fs::path& path)
    : path_(path), partial_(path.string() + ".partial"), file_(partial_, 0, path) {}

Replacement::~Replacement() {
  std::remove(partial_.c_str());
}

void Replacement::commit(Durability durability, const fs::path& backup) {
  if (durability == Durability::synced) file_.sync();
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

bool is_present(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

}  // namespace trainhost
