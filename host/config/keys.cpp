#include "config/keys.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/key_types.hpp"

namespace trainhost {

const std::vector<Key>& config_keys() {
  static const std::vector<Key> keys = [] {
    std::vector<Key> all;
    for (const auto part :
         {data_keys, series_keys, image_and_audio_keys, training_keys, steering_keys,
          quantization_keys, testing_keys, logging_keys, sweep_keys}) {
      for (Key& key : part()) {
        if (key.section() == kFeatureSection) key.on_resume = OnResume::fixed;
        all.push_back(std::move(key));
      }
    }
    return all;
  }();
  return keys;
}

const Key* find_key(const std::string& name) {
  const auto found = std::ranges::find(config_keys(), name, &Key::name);
  return found == config_keys().end() ? nullptr : &*found;
}

std::string key_reference() {
  std::string page;
  std::string section;
  for (const Key& key : config_keys()) {
    if (key.section() != section) {
      section = key.section();
      page += fmt::format("\n### {}\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n",
                          section);
    }
    page += fmt::format("| `{}` | {} | {} | {} |\n", key.leaf(), key.type.description,
                        key.default_value.empty() ? "" : "`" + key.default_value + "`", key.help);
  }
  return page;
}

}  // namespace trainhost
