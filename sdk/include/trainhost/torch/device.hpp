// What the devices that are built on the kit have in common.
#pragma once

#include <c10/util/Exception.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/policy.hpp>

namespace trainhost::kit {

// Throws TH_DEVICE_ERROR if the LibTorch that is loaded is another release than the kit was
// compiled for.
void require_own_libtorch();

// LibTorch's own message carries a stack trace, and advice that is meant for its programmers.
sdk::Error error_of(const c10::Error& error);

// Calls `body`, and throws LibTorch's errors on as the SDK's.
template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (const c10::Error& error) {
    throw error_of(error);
  }
}

class Device : public PolicyDevice {
 public:
  Device(const sdk::Host& host, bool is_gpu) : PolicyDevice(host, is_gpu) {
    require_own_libtorch();
  }
};

}  // namespace trainhost::kit
