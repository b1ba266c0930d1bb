#include <torch/version.h>
#include <trainhost/plugin.h>
#include <trainhost/sdk/export.hpp>

#include "device.hpp"

namespace {

using namespace trainhost;

constexpr std::array kOptions{sdk::integer_option(
    "fused_blocks", 0, 0, 1024,
    "The most multiprocessors that the fused backend gives a model. 0 is as many as a batch has "
    "work for.")};

std::unique_ptr<sdk::Device> open_cuda(const sdk::Host& host, int32_t index) {
  return std::make_unique<cuda::CudaDevice>(host, index);
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table({.name = "cuda",
                                                   .version = TRAINHOST_VERSION,
                                                   .runtime = "LibTorch " TORCH_VERSION,
                                                   .priority = 100,
                                                   .open = open_cuda,
                                                   .options = kOptions});
  return &table;
}
