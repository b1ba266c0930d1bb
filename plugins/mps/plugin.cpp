#include <torch/version.h>
#include <trainhost/plugin.h>
#include <trainhost/sdk/export.hpp>

#include "device.hpp"

namespace {

using namespace trainhost;

std::unique_ptr<sdk::Device> open_mps(const sdk::Host& host, int32_t index) {
  return std::make_unique<mps::MpsDevice>(host, index, at::detail::getMPSHooks());
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table({.name = "mps",
                                                   .version = TRAINHOST_VERSION,
                                                   .runtime = "LibTorch " TORCH_VERSION,
                                                   .priority = 50,
                                                   .open = open_mps});
  return &table;
}
