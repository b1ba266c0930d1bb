// Each composite's steps against ATen's own kernel for it, in float64.
#include <ATen/Context.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/precision.hpp>
#include <trainhost/torch/support.hpp>

#include <numeric>
#include <set>

#include "call.hpp"
#include "model/quantized_rewrite.hpp"
#include "model/rewriting.hpp"
#include "plugins/cpu/random_graph.hpp"
#include "precision_guards.hpp"
#include "sdk/exact_pass.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::IsEmpty;

// An interpolation's steps hold float32's weights.
double tolerance_of(const sdk::Program& program) {
  return std::ranges::count(program.nodes, "upsample", &sdk::Node::op) > 0 ? 2e-5 : 1e-9;
}

// One layer with random attributes, and an input that suits it.
class RandomLayer {
 public:
  RandomLayer(const std::string& op, std::mt19937& random) : random_(random) {
    const bool is_planar = op.ends_with("2d");
    const bool is_series = op.ends_with("1d") || op == "lstm" || op == "gru" || op == "attention" ||
                           op == "transpose" || op == "position_embedding";
    shape.resize(is_planar ? 3 : (is_series ? 2 : pick(2, 3)));
    for (int64_t& size : shape) size = pick(2, 7);
    const std::string arguments = arguments_of(op);
    yaml = fmt::format("{{op: {}{}{}}}", op, arguments.empty() ? "" : ", ", arguments);
  }

  sdk::Shape shape;
  std::string yaml;

 private:
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  int64_t any_dim() { return pick(0, std::ssize(shape) - 1); }

  sdk::Shape each_axis(int64_t low, int64_t high) {
    sdk::Shape numbers(shape.size() - 1);
    for (int64_t& number : numbers) number = pick(low, high);
    return numbers;
  }

  std::string convolution(bool is_transposed) {
    const int64_t groups = pick(1, 3);
    shape[0] = groups * pick(1, 3);
    const sdk::Shape kernel = each_axis(1, 4);
    const sdk::Shape stride = each_axis(1, 3);
    const sdk::Shape dilation = each_axis(1, 2);
    sdk::Shape extra;
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      shape[1 + axis] += is_transposed ? 5 : (kernel[axis] - 1) * dilation[axis];
      extra.push_back(pick(0, stride[axis] - 1));
    }
    const std::string padding =
        !is_transposed && pick(0, 2) == 0 ? "same" : fmt::to_string(each_axis(0, 3));
    const sdk::Shape sizes{groups * pick(1, 3), pick(0, 1)};
    return fmt::format(
        "out_channels: {}, bias: {}, groups: {}, kernel_size: {}, stride: {}, dilation: {}, "
        "padding: {}{}",
        sizes[0], sizes[1], groups, kernel, stride, dilation, padding,
        is_transposed ? fmt::format(", output_padding: {}", extra) : "");
  }

  std::string pool() {
    const sdk::Shape kernel = each_axis(1, 4);
    sdk::Shape padding;
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      shape[1 + axis] += kernel[axis] - 2;
      padding.push_back(pick(0, kernel[axis] / 2));
    }
    return fmt::format("kernel_size: {}, stride: {}, padding: {}", kernel, each_axis(1, 3),
                       padding);
  }

  // Each input is a part of the sample, and any may lack the heads or a mask's rows.
  std::string dot_product_attention() {
    shape = {pick(1, 3), 6, 6};
    const auto part = [&](int64_t rows, int64_t columns) {
      const int64_t heads = pick(0, 2) == 0 ? 1 : shape[0];
      const int64_t start = pick(0, 6 - rows);
      return fmt::format(
          "[{{op: slice, length: {}}}, {{op: slice, dim: 1, start: {}, length: {}}}, {{op: slice, "
          "dim: 2, start: {}}}]",
          heads, start, rows, 6 - columns);
    };
    const sdk::Shape sizes{pick(1, 5), pick(1, 5), pick(1, 4), pick(1, 4)};  // n, m, d and e
    std::vector parts{part(sizes[0], sizes[2]), part(sizes[1], sizes[2]), part(sizes[1], sizes[3])};
    if (pick(0, 2) == 0) parts.push_back(part(pick(0, 1) == 0 ? 1 : sizes[0], sizes[1]));
    const std::string scale = std::array{"", "scale: 0.3, ", "scale: -0.2, "}[pick(0, 2)];
    return fmt::format("{}{}, branches: [{}]", scale, masks(), fmt::join(parts, ", "));
  }

  std::string masks() {
    const int64_t causal = pick(0, 1);
    return fmt::format("causal: {}, dropout: {}", causal, pick(0, 2) == 0 ? 0.3 : 0);
  }

  std::string arguments_of(const std::string& op) {
    // Drawn beforehand, since the order in which arguments are evaluated is the compiler's.
    const sdk::Shape small{pick(1, 3), pick(1, 4), pick(0, 1), pick(0, 1)};
    const int64_t dim = any_dim();
    if (op.starts_with("conv")) return convolution(op.starts_with("conv_transpose"));
    if (op.ends_with("pool1d") || op.ends_with("pool2d")) return pool();
    if (op == "scaled_dot_product_attention") return dot_product_attention();
    if (op == "attention") {
      shape[1] = small[0] * small[1];
      return fmt::format("num_heads: {}, {}", small[0], masks());
    }
    if (op == "group_norm") {
      shape[dim] = small[0] * (1 + small[1]);
      return fmt::format("num_groups: {}, affine: {}, dim: {}, eps: 0.01", small[0], small[2], dim);
    }
    const std::string recurring =
        fmt::format("num_layers: {}, hidden_size: {}, bidirectional: {}, return_sequences: {}",
                    small[0], small[1], small[2], small[3]);
    const std::map<std::string, std::string> others{
        {"add", "branches: [[], [tanh]]"},
        {"batch_norm", fmt::format("eps: 0.01, momentum: 0.{}", small[1])},
        {"constant_pad", fmt::format("dim: {}, before: {}, after: {}, value: {}", dim, small[2],
                                     small[1], -1.5 * static_cast<double>(small[3]))},
        {"elu", fmt::format("alpha: 0.{}", small[1])},
        {"gru", recurring},
        {"instance_norm",
         fmt::format("affine: {}, dim: {}", small[2], dim % (std::ssize(shape) - 1))},
        {"layer_norm", "eps: 0.01"},
        {"leaky_relu", fmt::format("negative_slope: 0.{}", small[1])},
        {"linear", fmt::format("out_features: {}, bias: {}", small[1], small[2])},
        {"lstm", recurring},
        {"mean", fmt::format("dims: [{}, {}]", dim, any_dim())},
        {"pad", fmt::format("padding: [{}, {}], mode: {}", small[0] - 1, small[1] - 1,
                            small[2] == 0 ? "constant" : "replicate")},
        {"softmax", fmt::format("dim: {}", dim)},
        {"subtract", "branches: [[], [tanh]]"},
        {"upsample", fmt::format("size: {}, mode: {}", each_axis(1, 15),
                                 small[2] == 0 ? "nearest" : "linear")}};
    return others.contains(op) ? others.at(op) : "";
  }

  std::mt19937& random_;
};

// The first layers read a parameter in place of the input, and so compute on shared values.
sdk::Program on_shared_input(sdk::Program program) {
  const sdk::Shape shape = program.values[program.inputs[0]].shape;
  const auto value = static_cast<int32_t>(program.values.size());
  const auto variable = static_cast<int32_t>(program.variables.size());
  program.values.push_back({"x:output", shape});
  program.variables.push_back({"x", shape});
  for (sdk::Node& node : program.nodes) std::ranges::replace(node.inputs, program.inputs[0], value);
  program.nodes.insert(program.nodes.begin(), {"x", "variable", {}, {value}, {variable}, {}});
  return program;
}

// Activations keep a step of 0, since a rounding would magnify the last bit.
sdk::Program with_weight_bits(const Model& model, int64_t bits) {
  return with_fake_quantization({model.program, initial_weights(model)},
                                uniform_scheme(model.program, pinned_with(), bits))
      .program;
}

// Whole numbers tie in every pool, and lie on the kinks at 0, 3 and 6.
PassInputs draw_inputs(const sdk::Program& program, int64_t samples, bool are_whole) {
  sdk::Shape shape = program.values[program.inputs[0]].shape;
  shape.insert(shape.begin(), samples);
  PassInputs inputs{are_whole ? at::randint(-1, 3, shape, at::kDouble).mul(3)
                              : at::randn(shape, at::kDouble).mul(2),
                    {}};
  for (const sdk::Variable& variable : program.variables) {
    const at::Tensor unit = at::rand(variable.shape, at::kDouble);
    const auto fan_in = static_cast<double>(sdk::element_count(variable.shape)) /
                        static_cast<double>(variable.shape[0]);
    inputs.variables.push_back(variable.is_parameter ? unit.sub(0.5).mul(3 / std::sqrt(fan_in))
                                                     : unit.add(0.5));
  }
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "fake_quantize") inputs.variables[node.variables[0]].zero_();
    // Small enough that some weights are clamped. The first output's rounds nothing.
    if (node.attributes.contains("weight_bits"))
      inputs.variables[node.variables.back()].mul_(0.05)[0].zero_();
  }
  return inputs;
}

sdk::Program in_primitives(const sdk::Program& program) {
  return lowered_unless(program, [](const sdk::Node& /*node*/) { return false; }).program;
}

class Decomposition : public ::testing::Test {
 protected:
  Decomposition() { at::manual_seed(1); }

  void compare(const sdk::Program& whole, const sdk::Program& parts, const PassInputs& inputs) {
    EXPECT_THAT(
        differences(exact_pass(parts, inputs), exact_pass(whole, inputs), tolerance_of(whole)),
        IsEmpty());
    for (const sdk::Node& node : whole.nodes) drawn.insert(node.op);
  }

  std::mt19937 random{1};
  std::set<std::string> drawn;
};

TEST_F(Decomposition, OfEachCompositeIsWhatItsKernelComputes) {
  std::set<std::string> primitives;
  for (const auto& [name, function] : kit::composite_functions()) {
    const std::string op(name);
    for (int trial = 0; trial < 24; ++trial) {
      const RandomLayer layer(op, random);
      SCOPED_TRACE(fmt::format("{} on {}, trial {}", layer.yaml, layer.shape, trial));
      const Model model = model_of("[" + layer.yaml + ", flatten, linear]", layer.shape, 3);
      sdk::Program whole = trial % 3 == 2 ? with_weight_bits(model, 4) : model.program;
      if (trial % 4 == 3) whole = on_shared_input(whole);
      kit::check_supported(whole);
      const sdk::Program parts = in_primitives(whole);
      for (const sdk::Node& node : parts.nodes) primitives.insert(node.op);
      PassInputs inputs = draw_inputs(whole, trial % 5 == 0 ? 1 : 3, trial % 2 == 0);
      inputs.frozen_statistics = trial % 7 == 1;
      compare(whole, parts, inputs);
    }
    EXPECT_TRUE(drawn.contains(op)) << op;
  }
  for (const Op& op : layer_ops())
    EXPECT_TRUE(drawn.contains(op.name) || sdk::find_primitive(op.name) != nullptr) << op.name;
  for (const std::string& op : primitives) EXPECT_NE(sdk::find_primitive(op), nullptr) << op;
}

// Half of the trials keep some ops whole, as a plugin with a few kernels would.
TEST_F(Decomposition, OfARandomGraphKeepsItsResultsAndItsMasks) {
  for (int trial = 0; trial < 150; ++trial) {
    RandomGraph graph(random, 12, false);
    const sdk::Shape shape = graph.shape();
    const std::string layers = graph.layers();
    SCOPED_TRACE(fmt::format("{} on {}, trial {}", layers, shape, trial));
    const Model model = model_of(layers, shape, 3);
    const sdk::Program whole =
        lowered_unless(
            trial % 5 == 0 ? with_weight_bits(model, 8) : model.program,
            [&](const sdk::Node& node) { return kit::composite_functions().contains(node.op); })
            .program;
    const size_t choice = random();
    const sdk::Program parts = lowered_unless(whole, [&](const sdk::Node& node) {
                                 return trial % 2 == 0 &&
                                        kit::composite_functions().contains(node.op) &&
                                        ((choice >> node.op.size()) & 1U) != 0;
                               }).program;
    PassInputs inputs = draw_inputs(whole, 4, false);
    inputs.frozen_statistics = trial % 7 == 0;
    compare(whole, parts, inputs);
  }
  EXPECT_TRUE(drawn.contains("dropout"));
}

TEST_F(Decomposition, HasThePrecisionsThatAreClaimedAndCanBeReplayed) {
  for (const auto& [name, function] : kit::composite_functions()) {
    const RandomLayer layer(std::string(name), random);
    SCOPED_TRACE(layer.yaml);
    const std::string first = fmt::format("{{op: linear, out_features: {}}}", layer.shape.back());
    const sdk::Program whole =
        model_of(fmt::format("[{}, {}, flatten, linear]", first, layer.yaml), layer.shape, 3)
            .program;
    for (const sdk::Program& program : {whole, in_primitives(whole)}) {
      EXPECT_EQ(kit::compile(program, {0, 4, "", "", {}}, {}, kit::aot_eager(), sdk::Host(nullptr))
                    ->backend(),
                "aot_eager");
      PassInputs inputs = draw_inputs(program, 2, false);
      for (at::Tensor& variable : inputs.variables) variable = variable.to(at::kFloat);
      std::vector<at::Tensor> values(program.values.size());
      values[program.inputs[0]] = inputs.samples.to(at::kFloat);
      kit::ForwardMode mode{.keep_values = true};
      mode.constants =
          kit::constant_views(program, at::tensor(kit::constant_values(program)).to(at::kFloat));
      const kit::AutocastGuard autocast(c10::kCPU, "bf16");
      kit::run_forward(program, inputs.variables, mode, values);
      const std::vector<std::string> claimed = kit::layer_precisions(program, "bf16", false);
      for (size_t i = 0; i < claimed.size(); ++i) {
        EXPECT_EQ(values[program.nodes[i].outputs[0]].scalar_type(),
                  claimed[i] == "bf16" ? at::kBFloat16 : at::kFloat)
            << program.nodes[i].name << " " << program.nodes[i].op;
      }
    }
  }
}

TEST(KitOps, AreThoseThatItsDevicesClaim) {
  for (const sdk::Primitive& primitive : sdk::primitives())
    EXPECT_TRUE(kit::primitive_functions().contains(primitive.name)) << primitive.name;
  // One that is not kept is declined before its attributes are read.
  for (const std::string& name : composite_names()) {
    if (kit::composite_functions().contains(name)) continue;
    EXPECT_FALSE(kit::runs({}, {"", name, {}, {}, {}, {}})) << name;
  }
}

// A running sum, as a matrix product, that names the rows of a table. bf16 counts only to 256.
TEST(KitOps, PositionsAreNotRoundedUnderAutocast) {
  sdk::Program program;
  Tracer tracer(program);
  const Traced steps = tracer.input("steps", {1, 2});
  const Traced places = tracer.call("matmul", {steps, tracer.constant({1, 1, 0, 1}, {2, 2})});
  std::vector<double> table(1000);
  std::iota(table.begin(), table.end(), 0);
  program.inputs = {steps.value};
  program.outputs = {tracer.store(tracer.call("gather", {tracer.constant(table, {1000}), places}))};
  std::vector<at::Tensor> values(program.values.size());
  values[steps.value] = at::tensor({257.0F, 514.0F, -3.0F, 5000.0F, NAN, 1.0F}).view({3, 1, 2});
  kit::ForwardMode mode;
  mode.constants =
      kit::constant_views(program, at::tensor(kit::constant_values(program)).to(at::kFloat));
  const kit::AutocastGuard autocast(c10::kCPU, "bf16");
  kit::run_forward(program, {}, mode, values);
  const at::Tensor rows = values[program.outputs[0]].flatten();
  EXPECT_TRUE(rows.equal(at::tensor({257.0F, 771.0F, 0.0F, 999.0F, 0.0F, 0.0F}))) << rows;
}

}  // namespace
}  // namespace trainhost::testing
