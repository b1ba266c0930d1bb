#include "data/feature_cache.hpp"

#include <algorithm>
#include <fstream>

#include "base/cache.hpp"
#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"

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
    logger().warn("{} is damaged; its features are computed again", file.string());
    return std::nullopt;
  }
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return values;
}

// The files that were used longest ago go first, and the newest stays.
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

}  // namespace

Store<float> cached_features(const DataSettings& config, const std::function<Digest()>& content,
                             const std::function<Store<float>()>& compute) {
  if (!config.cache) return compute();
  Digest key = content();
  key.add(host_version()).add(config.resolved_section(kFeatureSection));
  // The task may have left some of the section's transforms out.
  for (const std::string& transform : config.feat_ext_transform) key.add(transform);
  const fs::path file = cache_folder("features") / (key.hex() + ".f32");
  remove_abandoned(file.parent_path());
  if (std::optional<Store<float>> values = read_features(file)) {
    logger().info("features from the cache, {}", file.string());
    return std::move(*values);
  }
  Store<float> values = compute();
  try {
    write_features(file, values);
  } catch (const std::exception& error) {
    logger().warn("the features are not kept for the next run: {}", error.what());
  }
  return values;
}

}  // namespace trainhost
