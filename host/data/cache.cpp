#include "data/cache.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "failure.hpp"
#include "installation.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// A file is this, the digest of the floats in hex, and the floats.
constexpr std::string_view kHeading = "trainhost features, format 1   \n";
constexpr size_t kHeaderSize = kHeading.size() + 32;
constexpr uint64_t kMostFeatureBytes = uint64_t{4} << 30U;

std::string header_of(std::span<const float> values) {
  return std::string(kHeading) + Digest().add_array(values).hex();
}

std::optional<Store<float>> read_features(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  if (error) return std::nullopt;
  std::string header(kHeaderSize, '\0');
  Store<float> values((std::max<uintmax_t>(size, kHeaderSize) - kHeaderSize) / sizeof(float));
  std::ifstream in(file, std::ios::binary);
  in.read(header.data(), std::ssize(header));
  in.read(reinterpret_cast<char*>(values.data()),
          static_cast<std::streamsize>(std::span(values).size_bytes()));
  if (!in || header != header_of(values)) {
    spdlog::warn("{} is damaged; its features are computed again", file.string());
    return std::nullopt;
  }
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return values;
}

// Those that were used longest ago go first, and the newest stays.
void evict(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  std::error_code gone;  // another run may be doing the same
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".f32") files.emplace_back(entry.last_write_time(gone), entry);
  }
  std::ranges::sort(files, std::greater());
  uint64_t total = 0;
  for (const auto& [time, file] : files) {
    const uintmax_t size = fs::file_size(file, gone);
    if (gone) continue;
    if (total > 0 && total + size > kMostFeatureBytes) fs::remove(file, gone);
    total += size;
  }
}

void write_features(const fs::path& file, std::span<const float> values) {
  create_whole(file, [&](const fs::path& partial) {
    std::ofstream out(partial, std::ios::binary);
    out << header_of(values);
    out.write(reinterpret_cast<const char*>(values.data()),
              static_cast<std::streamsize>(values.size_bytes()));
    out.close();
    if (!out) fail(ExitCode::unexpected, "{}: cannot be written", file.string());
  });
  evict(file.parent_path());
}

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

Store<float> cached_features(const Config& config, const std::function<Digest()>& content,
                             const std::function<Store<float>()>& compute) {
  if (!config.cache) return compute();
  Digest key = content();
  key.add(host_version()).add(config.resolved_section(kFeatureSection));
  // The task may have left some of the section's transforms out.
  for (const std::string& transform : config.feat_ext_transform) key.add(transform);
  const fs::path file = cache_folder("features") / (key.hex() + ".f32");
  remove_abandoned(file.parent_path());
  if (std::optional<Store<float>> values = read_features(file)) {
    spdlog::info("features from the cache, {}", file.string());
    return std::move(*values);
  }
  Store<float> values = compute();
  try {
    write_features(file, values);
  } catch (const std::exception& error) {
    spdlog::warn("the features are not kept for the next run: {}", error.what());
  }
  return values;
}

}  // namespace trainhost
