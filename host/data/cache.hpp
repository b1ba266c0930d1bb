// What is kept between runs: downloads, unpacked archives and features. All of it can be deleted.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "data/store.hpp"
#include "digest.hpp"

namespace trainhost {

// A subfolder of TRAINHOST_CACHE, XDG_CACHE_HOME/trainhost or ~/.cache/trainhost. It may not exist.
std::filesystem::path cache_folder(std::string_view part);

// Has `make` create a file or a folder at the path that it is given, and moves that to `target`,
// which is thus whole or absent, whatever other processes do.
void create_whole(const std::filesystem::path& target,
                  const std::function<void(const std::filesystem::path&)>& make);

// What `compute` gives, from the cache if an earlier run had the same `content` and feature
// settings. A cache that is damaged or cannot be written costs a warning, and no more.
Store<float> cached_features(const Config& config, const std::function<Digest()>& content,
                             const std::function<Store<float>()>& compute);

}  // namespace trainhost
