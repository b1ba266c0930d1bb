#include "outputs/export/npu/rules.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/fixed_values.hpp"
#include "model/grids.hpp"
#include "model/quantized_rewrite.hpp"

namespace trainhost {
namespace {

// A series is one column of an image to the NPU, so its kernels are one wide.
struct NpuExtent {
  explicit NpuExtent(std::span<const int64_t> sizes)
      : height(sizes[0]), width(sizes.size() > 1 ? sizes[1] : 1) {}

  int64_t height;
  int64_t width;
};

// Collects the rules that one layer breaks.
class NpuRules {
 public:
  NpuRules(const sdk::Program& program, const sdk::Node& node)
      : layer{node.name, node.op},
        node_(node),
        in_(program.input_of(node).shape),
        out_(program.output_of(node).shape) {}

  // TI's second guide waives some limits of its first.
  void require(bool holds, std::string text, bool is_waived = false) {
    if (holds) return;
    if (is_waived) return layer.doubts.push_back(text + ", which only one of TI's guides allows");
    layer.broken_rules.push_back(std::move(text));
  }

  void convolution() {
    const NpuExtent kernel(node_.integers("kernel_size"));
    if (std::ranges::max(node_.integers("dilation")) > 1)
      layer.doubts.emplace_back("it is dilated, of which TI's guides do not speak");
    if (node_.integer("groups") > 1) {
      require(node_.integer("groups") == in_[0] && out_[0] == in_[0],
              "it has groups, but not one for each input and output channel");
      return depthwise(kernel);
    }
    in_fours(out_[0], "output channel");
    if (in_[0] == 1) return at_most(kernel.width, 8, "wide");
    in_fours(in_[0], "input channel", true);
    at_most(kernel.height, 7, "high", kernel.width == 1);
    const NpuExtent stride(node_.integers("stride"));
    require(stride.height <= 2 && stride.width <= stride.height,
            fmt::format("its stride is ({}, {}), and not (1, 1), (2, 1) or (2, 2)", stride.height,
                        stride.width));
  }

  void depthwise(const NpuExtent& kernel) {
    in_fours(in_[0], "channel");
    at_most(kernel.width, 7, "wide", kernel.height == 1);
  }

  void linear() {
    require(in_.size() == 1, "it is applied to each of several rows");
    const int64_t bits = node_.integer("weight_bits");
    const int64_t least = bits == 8 ? 16 : 8;
    require(in_.back() >= least, fmt::format("it has {}, and with {} bits needs at least {}",
                                             counted(in_.back(), "input"), bits, least));
  }

  void max_pool(const NpuExtent& kernel) {
    in_fours(in_[0], "channel");
    at_most(kernel.height, 4, "high", kernel.width == 1);
    at_most(kernel.width, 4, "wide", kernel.height == 1);
  }

  void global_average() {
    in_fours(in_[0], "channel");
    const int64_t positions = sdk::element_count(in_) / in_[0];
    require(positions > 2,
            fmt::format("it averages {}, and needs at least 3", counted(positions, "position")));
  }

  NpuLayer layer;

 private:
  void in_fours(int64_t count, std::string_view noun, bool is_waived = false) {
    require(count % 4 == 0, fmt::format("it has {}, and no multiple of 4", counted(count, noun)),
            is_waived);
  }

  void at_most(int64_t size, int64_t most, std::string_view direction, bool is_waived = false) {
    require(size <= most, fmt::format("its kernel is {} {}, and over {}", size, direction, most),
            is_waived);
  }

  const sdk::Node& node_;
  const sdk::Shape& in_;
  const sdk::Shape& out_;
};

// The facts about a program that the rules need beyond a layer's own sizes.
struct NpuContext {
  const sdk::Program& program;
  SoleUsers users = sole_users(program);
  std::vector<const sdk::Node*> grids = grids_of(program);

  bool is_rounded_pointwise(int32_t value) const {
    return std::ranges::any_of(program.nodes, [&](const sdk::Node& node) {
      return node.op.starts_with("conv") && is_product(node) &&
             sdk::element_count(node.integers("kernel_size")) == 1 && grids[value] != nullptr &&
             rounding_after(users, node).quantizer == grids[value];
    });
  }

  // A ReLU is part of the layer before it, and TI's firmware itself scales and rounds the input.
  bool is_own_layer(const sdk::Node& node) const {
    static const std::set<std::string> parts{"fake_quantize", "relu", "relu6", "flatten",
                                             "reshape"};
    const bool scales_input = node.op == "batch_norm" && node.inputs[0] == program.inputs[0] &&
                              rounding_after(users, node).quantizer != nullptr;
    return !scales_input && !parts.contains(node.op);
  }
};

// Returns false for a layer of a kind that the NPU lacks.
bool check_npu_sizes(const NpuContext& context, const sdk::Node& node, NpuRules& rules) {
  const sdk::Shape& input = context.program.input_of(node).shape;
  if (node.op == "linear") {
    rules.linear();
  } else if (is_product(node)) {
    rules.convolution();
  } else if (node.op.starts_with("max_pool")) {
    rules.max_pool(NpuExtent(node.integers("kernel_size")));
  } else if (node.op == "global_max_pool" && (input.size() == 2 || input.size() == 3)) {
    rules.max_pool(NpuExtent(std::span(input).subspan(1)));
  } else if (node.op.starts_with("avg_pool")) {
    rules.depthwise(NpuExtent(node.integers("kernel_size")));
  } else if (averages_positions(context.program, node)) {
    rules.global_average();
  } else if (adds_branches(context.program, node)) {
    rules.require(context.is_rounded_pointwise(node.inputs[0]) ||
                      context.is_rounded_pointwise(node.inputs[1]),
                  "neither of its terms comes from a 1x1 convolution");
    if (rules.layer.broken_rules.empty())
      rules.layer.doubts.emplace_back("its terms may have two steps, where ModelZoo's share one");
  } else {
    return false;
  }
  return true;
}

NpuLayer review_npu_layer(const NpuContext& context, const sdk::Node& node) {
  NpuRules rules(context.program, node);
  if (!check_npu_sizes(context, node, rules))
    return {node.name.substr(0, node.name.find(':')), node.op, {"the NPU has no such layer"}};
  const sdk::Node* grid = context.grids[node.inputs[0]];
  const bool is_rounded =
      keeps_grid(node) || rounding_after(context.users, node).quantizer != nullptr;
  const bool is_last = node.outputs[0] == context.program.outputs[0];
  if (grid == nullptr) {
    rules.require(false, "its input is in floating point");
  } else if (!is_rounded) {
    rules.require(false, is_last ? "its output is in floating point, unless output_int is true"
                                 : "its output is in floating point, for the layers after it");
  } else if (grid->integer("bits") != 8) {
    rules.layer.doubts.push_back(
        fmt::format("its input has {} bits, and TI's guides speak of 8", grid->integer("bits")));
  }
  return rules.layer;
}

const char* npu_place(const NpuLayer& layer) {
  if (!layer.broken_rules.empty()) return "cpu";
  return layer.doubts.empty() ? "npu" : "unsure";
}

std::vector<std::string> npu_reasons(const NpuLayer& layer) {
  std::vector<std::string> reasons = layer.broken_rules;
  reasons.insert(reasons.end(), layer.doubts.begin(), layer.doubts.end());
  return reasons;
}

}  // namespace

bool averages_positions(const sdk::Program& program, const sdk::Node& node) {
  if (node.op != "global_avg_pool" && node.op != "mean") return false;
  const size_t rank = program.input_of(node).shape.size();
  if (rank != 2 && rank != 3) return false;
  return node.op != "mean" ||
         (node.integers("dims").size() == rank - 1 && node.integers("dims")[0] == 1);
}

bool adds_branches(const sdk::Program& program, const sdk::Node& node) {
  return (node.op == "add" || node.op == "plus") &&
         program.values[node.inputs[0]].shape == program.values[node.inputs[1]].shape;
}

NpuReview review_for_npu(const sdk::Program& program) {
  static const std::set<std::string> formless{"lstm", "gru", "attention",
                                              "scaled_dot_product_attention"};
  const NpuContext context{program};
  const std::vector<bool> fixed = fixed_values(program);
  NpuReview review;
  for (const sdk::Node& node : program.nodes) {
    if (formless.contains(node.op))
      return {fmt::format("layer {} ({}) has no form for TI's NPU", node.name, node.op)};
    if (fixed[node.outputs[0]] || !context.is_own_layer(node)) continue;
    NpuLayer layer = review_npu_layer(context, node);
    // The parts of one layer that the NPU lacks are named once.
    const auto is_same = [&](const NpuLayer& other) {
      return other.name == layer.name && other.broken_rules == layer.broken_rules;
    };
    if (std::ranges::none_of(review.layers, is_same)) review.layers.push_back(std::move(layer));
  }
  return review;
}

NpuReview review_for_npu(const Model& model, const QuantizationSettings& config) {
  const Network plain = with_plain_weights({model.program, initial_weights(model)});
  const Scheme scheme = uniform_scheme(plain.program, config, config.weight_bits);
  return review_for_npu(folded(with_fake_quantization(plain, scheme)).program);
}

std::vector<std::string> npu_findings(const NpuReview& review) {
  if (!review.obstacle.empty()) {
    return {review.obstacle +
            ", so the run gives what quantization: 1 does; for the NPU, choose a model whose name "
            "ends in _NPU"};
  }
  std::vector<std::string> taken;
  std::vector<std::string> findings(1);
  for (const NpuLayer& layer : review.layers) {
    const std::vector<std::string> reasons = npu_reasons(layer);
    if (reasons.empty()) {
      taken.push_back(layer.name);
    } else {
      findings.push_back(fmt::format("Layer {} ({}) {} on the CPU: {}.", layer.name, layer.op,
                                     layer.broken_rules.empty() ? "may run" : "runs",
                                     fmt::join(reasons, "; ")));
    }
  }
  findings[0] = fmt::format("TI's NPU can take {} of {}{}{}.", taken.size(),
                            counted(std::ssize(review.layers), "layer"), taken.empty() ? "" : ": ",
                            fmt::join(taken, ", "));
  return findings;
}

Json npu_json(const NpuReview& review) {
  Json json{{"has_form", review.obstacle.empty()}, {"layers", Json::array()}};
  for (const NpuLayer& layer : review.layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"runs_on", npu_place(layer)},
                              {"reasons", npu_reasons(layer)}});
  }
  return json;
}

}  // namespace trainhost
