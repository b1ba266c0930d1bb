// What the devices that are built on the kit have in common.
#pragma once

#include <trainhost/torch/policy.hpp>

namespace trainhost::kit {

// Throws TH_DEVICE_ERROR if the LibTorch that is loaded is another release than the kit was
// compiled for.
void require_own_libtorch();

class Device : public PolicyDevice {
 public:
  Device(const sdk::Host& host, bool is_gpu) : PolicyDevice(host, is_gpu) {
    require_own_libtorch();
  }
};

}  // namespace trainhost::kit
