// Hardware that is not here, from configs/devices.yaml.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <string>
#include <vector>

namespace trainhost {

struct AssumedDevice {
  std::string name;
  std::string description;
  sdk::Hardware hardware;
  int64_t alignment_bytes = 0;  // as in ThDeviceInfo
};

std::vector<AssumedDevice> assumed_devices();
AssumedDevice find_assumed_device(const std::string& name);

}  // namespace trainhost
