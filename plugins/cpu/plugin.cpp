#include <trainhost/plugin.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>

#include "device.hpp"

namespace {

using namespace trainhost;

std::unique_ptr<sdk::Device> open_cpu(const sdk::Host& host, int32_t index) {
  if (index != 0) throw sdk::Error(TH_INVALID, "the CPU is one device, number 0");
  return std::make_unique<cpu::CpuDevice>(host);
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table(
      {.name = "cpu", .version = TRAINHOST_VERSION, .runtime = "native kernels", .open = open_cpu});
  return &table;
}
