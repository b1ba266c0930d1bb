// What is kept between runs: downloads, unpacked archives and features. All of it can be deleted.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <filesystem>
#include <string>

namespace trainhost {

// A subfolder of TRAINHOST_CACHE, XDG_CACHE_HOME/trainhost or ~/.cache/trainhost. It may not exist.
std::filesystem::path cache_folder(std::string_view part);

// Removes from a subfolder of the cache the drafts of processes that have died.
void remove_abandoned(const std::filesystem::path& folder);

// The place for a file or a folder that is being made in a subfolder of the cache. What is not
// committed is removed.
class CacheDraft {
 public:
  CacheDraft(const std::filesystem::path& folder, const std::string& name);
  CacheDraft(const CacheDraft&) = delete;
  CacheDraft& operator=(const CacheDraft&) = delete;
  ~CacheDraft();

  const std::filesystem::path& path() const { return path_; }
  // Moves it to `target`, unless that is a folder which another run has made first.
  void commit(const std::filesystem::path& target) const;

 private:
  std::filesystem::path path_;
  int lock_ = -1;  // held for as long as this process is at work on it
};

// Has `make` create a file or a folder at the path that it is given, and moves that to `target`,
// which is thus whole or absent, whatever other processes do.
void create_whole(const std::filesystem::path& target,
                  const std::function<void(const std::filesystem::path&)>& make);

}  // namespace trainhost
