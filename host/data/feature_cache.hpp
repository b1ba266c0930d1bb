// Features that are kept between runs.
#pragma once

#include <functional>

#include "base/digest.hpp"
#include "base/store.hpp"
#include "config/settings.hpp"

namespace trainhost {

// What `compute` gives, from the cache if an earlier run had the same `content` and feature
// settings. A cache that is damaged or cannot be written costs a warning, and no more.
Store<float> cached_features(const DataSettings& config, const std::function<Digest()>& content,
                             const std::function<Store<float>()>& compute);

}  // namespace trainhost
