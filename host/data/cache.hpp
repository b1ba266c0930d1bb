// What is kept between runs: downloads, unpacked archives and features. All of it can be deleted.
#pragma once

#define XXH_STATIC_LINKING_ONLY  // for a state that is a value
#include <xxhash.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "data/store.hpp"

namespace trainhost {

// A subfolder of TRAINHOST_CACHE, XDG_CACHE_HOME/trainhost or ~/.cache/trainhost. It may not exist.
std::filesystem::path cache_folder(std::string_view part);

// Has `make` create a file or a folder at the path that it is given, and moves that to `target`,
// which is thus whole or absent, whatever other processes do.
void create_whole(const std::filesystem::path& target,
                  const std::function<void(const std::filesystem::path&)>& make);

// XXH3-128 of each part's length and bytes. Not Boost.Hash2's, which in 1.91 departs from it for
// some lengths of the parts.
class Digest {
 public:
  Digest();
  Digest& add(std::string_view bytes);
  template <class Element>
  Digest& add_array(std::span<const Element> elements) {
    return add({reinterpret_cast<const char*>(elements.data()), elements.size_bytes()});
  }
  std::string hex() const;

 private:
  XXH3_state_t state_{};
};

// What `compute` gives, from the cache if an earlier run had the same `content` and feature
// settings. A cache that is damaged or cannot be written costs a warning, and no more.
Store<float> cached_features(const Config& config, const std::function<Digest()>& content,
                             const std::function<Store<float>()>& compute);

}  // namespace trainhost
