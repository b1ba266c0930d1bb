#include "commands/check/assumed_devices.hpp"

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"

namespace trainhost {

std::vector<AssumedDevice> assumed_devices() {
  const std::vector<std::string> keys{"description", "memory", "precisions", "alignment_bytes"};
  const Setting table = read_yaml_file(installed_data("devices.yaml"));
  std::vector<AssumedDevice> devices;
  for (const Setting& entry : table.items) {
    entry.as_map(keys);
    const auto field = [&](const std::string& key) -> const Setting& {
      const Setting* found = entry.find(key);
      if (found == nullptr) entry.reject(key + " is missing");
      return *found;
    };
    devices.push_back({entry.key,
                       field("description").as_text(),
                       {field("precisions").as_text(), field("memory").as_bytes()},
                       field("alignment_bytes").as_integer(0, 1024)});
  }
  return devices;
}

AssumedDevice find_assumed_device(const std::string& name) {
  std::vector<std::string> names;
  for (const AssumedDevice& device : assumed_devices()) {
    if (lowercase(device.name) == lowercase(name)) return device;
    names.push_back(device.name);
  }
  reject("--assume-device: unknown device {}; {}", quote(name), suggest(name, names));
}

}  // namespace trainhost
