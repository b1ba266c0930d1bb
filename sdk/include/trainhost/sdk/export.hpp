// Turns a Device into the C table that trainhost_plugin_entry returns:
//
//   const ThPlugin* trainhost_plugin_entry(uint32_t, uint32_t) {
//     static const ThPlugin table = sdk::plugin_table({.name = "acme", .open = open_acme});
//     return &table;
//   }
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/device.hpp>

#include <memory>
#include <span>

namespace trainhost::sdk {

struct PluginDefinition {
  const char* name = "";
  const char* version = "";
  const char* runtime = "";
  int32_t priority = 0;
  std::unique_ptr<Device> (*open)(const Host& host, int32_t index) = nullptr;
  std::span<const ThOption> options{};  // static; sdk/options.hpp makes them
};

// Call once a library. No exception leaves the table's functions.
ThPlugin plugin_table(const PluginDefinition& definition) noexcept;

}  // namespace trainhost::sdk
