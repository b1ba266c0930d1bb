#include "base/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "base/failure.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void report_cache(const fs::path& path, const std::error_code& error) {
  fail(ExitCode::unexpected, "{}: cannot be written: {}; set TRAINHOST_CACHE to another folder",
       path.string(), error.message());
}

std::string lock_of(const fs::path& draft) {
  return draft.string() + ".lock";
}

// Unlike a process's number, a lock tells of a process in another container or on another machine.
int open_lock(const fs::path& draft) {
  return open(lock_of(draft).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

void remove_draft(const fs::path& draft) {
  std::error_code gone;
  fs::remove_all(draft, gone);
  fs::remove(lock_of(draft), gone);
}

}  // namespace

fs::path cache_folder(std::string_view part) {
  for (const auto& [variable, below] : {std::pair{"TRAINHOST_CACHE", ""},
                                        {"XDG_CACHE_HOME", "trainhost"},
                                        {"HOME", ".cache/trainhost"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::absolute(value) / below / part;
  }
  reject("there is no folder for the cache; set TRAINHOST_CACHE");
}

void remove_abandoned(const fs::path& folder) {
  std::error_code absent;
  const std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  for (const fs::path& draft : entries) {
    if (draft.extension() != ".partial") continue;
    const int lock = open_lock(draft);
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) remove_draft(draft);
    close(lock);
  }
}

CacheDraft::CacheDraft(const fs::path& folder, const std::string& name)
    : path_(folder / fmt::format("{}.{}.partial", name, getpid())) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) report_cache(folder, error);
  remove_abandoned(folder);
  lock_ = open_lock(path_);
  if (lock_ < 0) report_cache(folder, {errno, std::generic_category()});
  flock(lock_, LOCK_EX);
}

CacheDraft::~CacheDraft() {
  remove_draft(path_);
  close(lock_);
}

void CacheDraft::commit(const fs::path& target) const {
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (!error) fs::rename(path_, target, error);
  std::error_code absent;
  if (error && !fs::is_directory(target, absent)) report_cache(target, error);
}

void create_whole(const fs::path& target, const std::function<void(const fs::path&)>& make) {
  const CacheDraft draft(target.parent_path(), target.filename());
  make(draft.path());
  draft.commit(target);
}

}  // namespace trainhost
