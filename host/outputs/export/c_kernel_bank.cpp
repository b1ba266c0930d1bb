// The calls of pooled_kernels, which hold one kernel's outputs at a time, or one group's.
#include <algorithm>
#include <cmath>

#include "outputs/export/c_writer.hpp"

namespace trainhost {

void write_kernel_bank(LayerWriter& out) {
  const sdk::Node& node = out.node();
  const sdk::Shape& shape = out.network.program.variables[node.variables[0]].shape;
  const int64_t levels = out.network.program.variables[node.variables[1]].shape[2];
  const std::string& pooling = node.text("pooling");
  const std::vector<float>& weights = out.network.variable(node, 0);
  const int64_t length = out.in_shape().back();
  std::vector<int64_t> steps;
  int64_t outputs = 0;  // of all the kernels
  int64_t longest = 0;
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t dilation = node.integers("dilations")[i];
    const int64_t padding = node.integers("paddings")[i];
    steps.insert(steps.end(), {dilation, padding});
    const int64_t count = length + (2 * padding) - ((shape[3] - 1) * dilation);
    outputs += count * shape[1];
    longest = std::max(longest, count);
  }
  const bool are_bytes = std::ranges::all_of(
      weights, [](float tap) { return std::abs(tap) <= INT8_MAX && tap == std::round(tap); });
  const std::string taps = are_bytes ? out.unit.constants("taps", CType::int8, weights) + ", 0"
                                     : "0, " + out.variable(0);
  std::vector<std::string> sizes;
  for (const int64_t size : {shape[0], shape[1], shape[2], shape[3], length, levels})
    sizes.push_back(std::to_string(size));
  const std::string x = out.floats();
  const int64_t rows = pooling == "winner" ? 8 : (pooling == "match" ? 2 : 1);
  const std::string work = out.scratch(rows * longest);
  out.line("th_bank_{}({}, {}, {}, {}, {}, {}, {});", pooling, out.unit.record("th_bank", sizes),
           out.unit.constants("dilations", CType::int32, steps), taps, out.variable(1), x, work,
           out.output(false));
  const double terms = static_cast<double>(weights.size() - std::ranges::count(weights, 0.0F)) /
                       static_cast<double>(shape[0] * shape[1]);
  const Operations term{.plain = 3, .loops = 1, .multiply_adds = 1};
  const Operations test{
      .plain = 2, .loops = 1, .adds = pooling == "share" ? 0.0 : 2.0, .comparisons = 1};
  out.spend((term * terms + test * levels + Operations{.plain = 1}) * outputs);
}

}  // namespace trainhost
