#include "outputs/export/c_window.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace trainhost {

int64_t WindowAxis::taps_within() const {
  int64_t taps = 0;
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t start = start_of(output);
    if (start >= size) break;
    const int64_t first = start < 0 ? (dilation - 1 - start) / dilation : 0;
    taps += std::max<int64_t>(0, std::min(kernel, ((size - 1 - start) / dilation) + 1) - first);
  }
  return taps;
}

std::string SlidingWindows::record(CUnit& unit) const {
  return unit.record("th_window",
                     {fmt::format("{}, {}, {}, {}, {}, {}", channels, down.size, across.size,
                                  out_channels, down.outputs, across.outputs),
                      fmt::format("{}, {}, {}, {}, {}, {}, {}, {}, {}", down.kernel, across.kernel,
                                  down.stride, across.stride, down.padding, across.padding,
                                  down.dilation, across.dilation, groups)});
}

SlidingWindows windows_of(const sdk::Program& program, const sdk::Node& node) {
  const sdk::Shape& input = program.input_of(node).shape;
  const sdk::Shape& output = program.output_of(node).shape;
  SlidingWindows windows{input[0], output[0], node.integer_or("groups", 1)};
  // A global pool takes any number of dimensions.
  if (node.op.starts_with("global")) {
    windows.channels = windows.out_channels = sdk::element_count(output);
    windows.across.size = windows.across.kernel = sdk::element_count(input) / windows.channels;
    return windows;
  }
  const auto set = [&](int64_t WindowAxis::* field, std::span<const int64_t> sizes) {
    if (sizes.size() > 1) windows.down.*field = sizes.front();
    if (!sizes.empty()) windows.across.*field = sizes.back();
  };
  set(&WindowAxis::size, std::span(input).subspan(1));
  set(&WindowAxis::outputs, std::span(output).subspan(1));
  for (const auto& [attribute, field] : {std::pair{"kernel_size", &WindowAxis::kernel},
                                         {"stride", &WindowAxis::stride},
                                         {"padding", &WindowAxis::padding},
                                         {"dilation", &WindowAxis::dilation}}) {
    if (node.attributes.contains(attribute)) set(field, node.integers(attribute));
  }
  if (node.op == "convolution")
    set(&WindowAxis::kernel, std::span(program.values[node.inputs[1]].shape).subspan(2));
  return windows;
}

}  // namespace trainhost
