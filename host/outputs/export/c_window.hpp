// The windows that a convolution or a pool slides over its input.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string>

#include "outputs/export/c_unit.hpp"

namespace trainhost {

struct WindowAxis {
  int64_t size = 1;
  int64_t outputs = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  // From a window's first input to its last.
  int64_t reach() const { return (kernel - 1) * dilation; }
  int64_t start_of(int64_t output) const { return (output * stride) - padding; }
  // The taps of all windows that are not in the padding.
  int64_t taps_within() const;
};

// A 1D layer has a height of 1.
struct SlidingWindows {
  int64_t channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  WindowAxis down{};
  WindowAxis across{};

  int64_t places() const { return down.outputs * across.outputs; }
  int64_t taps() const { return down.kernel * across.kernel; }
  // The address of its th_window.
  std::string record(CUnit& unit) const;
};

SlidingWindows windows_of(const sdk::Program& program, const sdk::Node& node);

}  // namespace trainhost
