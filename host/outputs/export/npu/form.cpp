#include "outputs/export/npu/form.hpp"

#include <fmt/format.h>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "model/fixed_values.hpp"
#include "model/grids.hpp"
#include "outputs/export/npu/nodes.hpp"
#include "outputs/export/npu/rescaling.hpp"
#include "outputs/export/npu/rules.hpp"
#include "outputs/export/onnx_writer.hpp"

namespace trainhost {
namespace {

// The shape of a constant with a number for each channel of a value of this rank.
sdk::Shape npu_channel_shape(int64_t channels, size_t rank) {
  sdk::Shape shape(rank, 1);
  shape[0] = channels;
  return shape;
}

// A layer of series becomes that of images which are one wide.
sdk::Node as_image_layer(sdk::Node node, const sdk::Shape& input) {
  static const std::map<std::string, int64_t> across{{"kernel_size", 1}, {"stride", 1},
                                                     {"dilation", 1},    {"size", 1},
                                                     {"padding", 0},     {"extra_padding", 0}};
  if (input.size() != 2) return node;
  if (node.op.ends_with("1d")) node.op.replace(node.op.size() - 2, 1, "2");
  for (auto& [name, value] : node.attributes) {
    if (across.contains(name)) std::get<std::vector<int64_t>>(value).push_back(across.at(name));
  }
  return node;
}

// Whether the layer computes the same on the NPU's shapes, so that it needs no reshaping around it.
bool takes_npu_shapes(const sdk::Node& node) {
  static const std::set<std::string> ops{
      "relu",       "relu6",      "leaky_relu",     "elu",        "gelu",     "silu",
      "sigmoid",    "tanh",       "softplus",       "hardswish",  "add",      "subtract",
      "concat",     "batch_norm", "max_pool1d",     "max_pool2d", "upsample", "global_avg_pool",
      "avg_pool1d", "avg_pool2d", "global_max_pool"};
  return ops.contains(node.op);
}

class NpuRewriter {
 public:
  // `scaling` has a pair for each channel: the network's input is (x - offset) / scale.
  NpuRewriter(const Network& network, Scaling scaling)
      : old_(network),
        program_(network.program),
        users_(sole_users(program_)),
        grids_(grids_of(program_)),
        fixed_(fixed_values(program_)),
        held_(program_.values.size()),
        input_scaling_(std::move(scaling)),
        out_(network) {}

  // Fills in the form, whose `outputs` are those that it should have unless they can be levels.
  void rewrite(NpuForm& form, bool wants_levels, const sdk::Shape& output_shape) {
    form.starts_with_rounding = take_input();
    for (const sdk::Node& node : program_.nodes) {
      out_.begin_layer(node.name);
      if (!absorbed_.contains(&node)) add_layer(node);
    }
    out_.begin_layer("output");
    const int32_t last = program_.outputs[0];
    // TI's firmware reads whole outputs as int8_t.
    form.has_whole_outputs =
        wants_levels && grids_[last] != nullptr && grids_[last]->integer("signed") != 0;
    if (form.has_whole_outputs) std::ranges::fill(form.outputs.scale, 1 / held_[last].step);
    form.network = out_.finish(scaled_output(held_[last], form.outputs, output_shape));
  }

 private:
  // An old value is `step` times this new one, which has its elements in any shape.
  struct Held {
    int32_t value = -1;
    double step = 1;
  };

  // What a layer gives is factor * value + addend, with one of each for each element of `shape`.
  struct Sums {
    int32_t value;
    bool is_whole;
    std::vector<double> factors;
    std::vector<double> addends{0};
    sdk::Shape shape{1};
  };

  const sdk::Shape& shape_of(int32_t old) const { return program_.values[old].shape; }
  double step_of(const sdk::Node& quantizer) const { return old_.variable(quantizer, 0)[0]; }
  int32_t image_of(int32_t old) { return out_.shaped(held_[old].value, npu_shape(shape_of(old))); }

  bool only_rounds(const sdk::Node& node) const {
    return node.op == "fake_quantize" ||
           (node.op == "batch_norm" && rounding_after(users_, node).quantizer != nullptr);
  }

  // Leaves the input's scaling to the first rounding, if that can take it, and says whether so.
  bool take_input() {
    const int32_t input = program_.inputs[0];
    const int64_t channels = std::ssize(input_scaling_.scale);
    held_[input] = {out_.input()};
    const bool rounds = users_[input] != nullptr && only_rounds(*users_[input]);
    if (channels == 0 || (rounds && shape_of(input)[0] == channels)) return rounds;
    Scaling scaling = std::exchange(input_scaling_, {});
    for (double& offset : scaling.offset) offset = -offset;
    for (double& scale : scaling.scale) scale = 1 / scale;
    int32_t x =
        out_.shaped(out_.input(), {channels, sdk::element_count(shape_of(input)) / channels});
    x = out_.combine("plus", x, {channels, 1}, scaling.offset);
    held_[input] = {out_.combine("multiply", x, {channels, 1}, scaling.scale)};
    return false;
  }

  int32_t scaled_output(const Held& last, Scaling scaling, const sdk::Shape& shape) {
    int32_t y = out_.shaped(last.value, shape);
    for (double& scale : scaling.scale) scale *= last.step;
    y = std::ranges::count(scaling.scale, scaling.scale[0]) == std::ssize(scaling.scale)
            ? out_.times(y, scaling.scale[0])
            : out_.combine("multiply", y, shape, scaling.scale);
    const bool shifts = std::ranges::count(scaling.offset, 0) < std::ssize(scaling.offset);
    return shifts ? out_.combine("plus", y, shape, scaling.offset) : y;
  }

  void add_layer(const sdk::Node& node) {
    const bool mixes = mixes_in_integers(grids_, users_, node);
    if (is_product(node)) {
      add_product(node);
    } else if (only_rounds(node)) {
      add_rounding(node);
    } else if (node.op == "flatten" || node.op == "reshape") {
      held_[node.outputs[0]] = held_[node.inputs[0]];
    } else if (mixes && (averages_positions(program_, node) || node.op.starts_with("avg_pool"))) {
      add_average(node);
    } else if (mixes && adds_branches(program_, node)) {
      add_sum(node);
    } else if (mixes && node.op == "concat") {
      add_join(node);
    } else {
      add_as_it_is(node);
    }
  }

  // TI's compiler knows a layer by its ops, so the clips that a ReLU makes needless stay.
  int32_t levels_of(Sums sums, const Rounding& rounding, bool is_convolution = false) {
    const double step = step_of(*rounding.quantizer);
    for (double& factor : sums.factors) factor /= step;
    for (double& addend : sums.addends) addend /= step;
    const NpuRescaling fitted = fit_npu_rescaling(sums.factors, sums.addends, sums.is_whole);
    int32_t y = out_.combine("plus", sums.value, sums.shape, fitted.offsets);
    y = out_.combine("multiply", y, sums.shape, fitted.scales);
    y = out_.apply("floor", out_.combine("multiply", y, sums.shape, fitted.powers));
    const auto [low, high] = sdk::activation_levels(*rounding.quantizer);
    if (rounding.clamp == nullptr) return out_.clip(y, low, high);
    y = out_.apply("relu", out_.clip(y, is_convolution ? -high : 0, high));
    const auto top = static_cast<double>(high);
    const double six = rounding.clamp->op == "relu6" ? std::nearbyint(6 / step) : top;
    return out_.clip(y, 0, static_cast<int64_t>(std::min(six, top)));
  }

  void hold_rounded(const Rounding& rounding, int32_t levels) {
    held_[rounding.quantizer->outputs[0]] = {levels, step_of(*rounding.quantizer)};
    absorbed_.insert({rounding.clamp, rounding.quantizer});
  }

  void round_after(const sdk::Node& node, Sums sums) {
    const Rounding rounding = rounding_after(users_, node);
    hold_rounded(rounding, levels_of(std::move(sums), rounding, node.op.starts_with("conv")));
  }

  // The products of the input's levels with the weights', without any bias.
  int32_t sums_of_products(const sdk::Node& node, std::span<const float> steps) {
    std::vector<float> levels = old_.variable(node, 0);
    const size_t fan_in = levels.size() / steps.size();
    for (size_t i = 0; i < levels.size(); ++i)
      levels[i] = std::round(levels[i] / steps[i / fan_in]);
    const int32_t input = node.inputs[0];
    const bool is_linear = node.op == "linear";
    sdk::Node layer = as_image_layer(node, shape_of(input));
    layer.attributes.erase("weight_bits");
    layer.attributes["bias"] = std::vector<int64_t>{0};
    sdk::Shape weight_shape = program_.variables[node.variables[0]].shape;
    if (node.op == "conv1d") weight_shape.push_back(1);
    const sdk::Shape& output = shape_of(node.outputs[0]);
    const int32_t x =
        is_linear ? out_.shaped(held_[input].value, shape_of(input)) : image_of(input);
    return out_.add(layer.op, {x}, is_linear ? output : npu_shape(output), layer.attributes,
                    {out_.add_variable(weight_shape, std::move(levels))});
  }

  void add_product(const sdk::Node& node) {
    const std::vector<float>& steps = old_.weights[node.variables.back()];
    const std::vector<float> bias = old_.bias_of(node);
    Sums sums{sums_of_products(node, steps),
              true,
              {steps.begin(), steps.end()},
              {bias.begin(), bias.end()},
              npu_channel_shape(std::ssize(steps), node.op == "linear" ? 1 : 3)};
    for (double& factor : sums.factors) factor *= held_[node.inputs[0]].step;
    if (rounding_after(users_, node).quantizer != nullptr) return round_after(node, sums);
    for (size_t i = 0; i < steps.size(); ++i)
      sums.addends[i] = std::nearbyint(sums.addends[i] / sums.factors[i]);
    const int32_t biased = out_.combine("plus", sums.value, sums.shape, sums.addends);
    held_[node.outputs[0]] = {out_.combine("multiply", biased, sums.shape, sums.factors)};
  }

  // A fake_quantize, or a batch norm before one.
  void add_rounding(const sdk::Node& node) {
    const int32_t input = node.inputs[0];
    const bool is_norm = node.op == "batch_norm";
    const Affine affine = is_norm ? batch_norm_affine(old_, node) : Affine{{1}, {0}};
    const Scaling scaling = input == program_.inputs[0] ? input_scaling_ : Scaling();
    const size_t channels = std::max(affine.factor.size(), scaling.scale.size());
    Sums sums{image_of(input), false, {}, {}, {}};
    sums.shape =
        npu_channel_shape(static_cast<int64_t>(channels), out_.shape_of(sums.value).size());
    for (size_t i = 0; i < channels; ++i) {
      const size_t own = i % affine.factor.size();
      const double factor =
          affine.factor[own] * held_[input].step / (scaling.scale.empty() ? 1 : scaling.scale[i]);
      sums.factors.push_back(factor);
      sums.addends.push_back(affine.shift[own] - (factor * scaling.restored(0, i)));
    }
    const Rounding rounding = is_norm ? rounding_after(users_, node) : Rounding{nullptr, &node};
    hold_rounded(rounding, levels_of(std::move(sums), rounding));
  }

  void add_average(const sdk::Node& node) {
    const int32_t input = node.inputs[0];
    const int64_t channels = shape_of(input)[0];
    int32_t total = image_of(input);
    int64_t terms = sdk::element_count(shape_of(input)) / channels;
    if (node.op.starts_with("avg_pool")) {
      const sdk::Node pool = as_image_layer(node, shape_of(input));
      terms = sdk::element_count(node.integers("kernel_size"));
      total = out_.add(pool.op, {total}, npu_shape(shape_of(node.outputs[0])), pool.attributes);
      total = out_.times(total, static_cast<double>(terms));
    } else {
      total = out_.add("sum", {total}, {channels, 1, 1}, {{"dims", sdk::Shape{1, 2}}});
      total = out_.shaped(total, {channels});
    }
    round_after(
        node, {out_.apply("round", total), true, {held_[input].step / static_cast<double>(terms)}});
  }

  // The term with the coarser step is brought to the other's, which loses nothing. A branch that is
  // always 0 has a step far finer than any shift reaches.
  void add_sum(const sdk::Node& node) {
    const auto [fine, coarse] = std::minmax(held_[node.inputs[0]].step, held_[node.inputs[1]].step);
    const double step = std::max(fine, coarse * 0x1p-12);
    std::vector<int32_t> terms;
    terms.reserve(node.inputs.size());
    for (const int32_t input : node.inputs)
      terms.push_back(out_.times(image_of(input), held_[input].step / step));
    round_after(node, {out_.add("add", terms, out_.shape_of(terms[0])), true, {step}});
  }

  // Each part is brought to the output's step first, so that only bytes are joined.
  void add_join(const sdk::Node& node) {
    const Rounding rounding = rounding_after(users_, node);
    std::vector<int32_t> parts;
    parts.reserve(node.inputs.size());
    for (const int32_t input : node.inputs) {
      const bool fits = rounding.clamp == nullptr &&
                        held_[input].step == step_of(*rounding.quantizer) &&
                        grids_[input]->integer("signed") == rounding.quantizer->integer("signed");
      const int32_t part = image_of(input);
      parts.push_back(fits ? part : levels_of({part, true, {held_[input].step}}, rounding));
    }
    hold_rounded(rounding,
                 out_.add("concat", parts, npu_shape(shape_of(node.outputs[0])), node.attributes));
  }

  // A layer that only picks or moves elements does so with levels. Any other computes in floats.
  void add_as_it_is(const sdk::Node& node) {
    const bool lifts = takes_npu_shapes(node) &&
                       std::ranges::none_of(node.inputs, [&](int32_t x) { return fixed_[x]; });
    const auto in_layout = [&](int32_t old) {
      return lifts ? npu_shape(shape_of(old)) : shape_of(old);
    };
    double step = 1;
    std::vector<int32_t> inputs;
    for (const int32_t input : node.inputs) {
      const bool keeps_step = inputs.empty() && keeps_grid(node);
      if (keeps_step) step = held_[input].step;
      inputs.push_back(out_.times(out_.shaped(held_[input].value, in_layout(input)),
                                  keeps_step ? 1 : held_[input].step));
    }
    const sdk::Node layer = lifts ? as_image_layer(node, shape_of(node.inputs[0])) : node;
    held_[node.outputs[0]] = {
        out_.add(layer.op, inputs, in_layout(node.outputs[0]), layer.attributes, layer.variables),
        step};
  }

  const Network& old_;
  const sdk::Program& program_;
  const SoleUsers users_;
  const std::vector<const sdk::Node*> grids_;
  const std::vector<bool> fixed_;
  std::vector<Held> held_;               // by the old value
  std::set<const sdk::Node*> absorbed_;  // into the layer before them
  Scaling input_scaling_;
  NpuNodes out_;
};

// TI's firmware has no normalisation but the form's first rounding. It compares an autoencoder's
// output with its input, and the threshold is of normalised ones.
Scaling npu_input_scaling(const Exported& model, NpuForm& form) {
  const Fitted& fitted = model.fitted;
  const bool encodes =
      expands(fitted.encoding) || std::ranges::any_of(fitted.encoding, &ColumnCode::is_wide);
  const bool is_left = fitted.normalize == "per_sample" ||
                       (model.config.task.reconstructs() && !fitted.input_scaling.scale.empty());
  if (!encodes && !is_left) return fitted.input_scaling;
  form.left_to_firmware.push_back(fmt::format(
      "takes inputs that are {} already, as model_features of `trainhost export --format c` gives "
      "them",
      encodes ? "encoded" : "normalised"));
  return {};
}

Scaling npu_target_scaling(const Exported& model, NpuForm& form) {
  const Scaling& scaling = model.fitted.target_scaling;
  if (scaling.scale.empty() || model.config.loss_op() != "gaussian_nll") return scaling;
  form.left_to_firmware.emplace_back(
      "gives means and variances that are normalised, as model_answers of `trainhost export "
      "--format c` takes them");
  return {};
}

// Repeats each channel's pair `run` times, and the channels in turn, for `count` elements.
Scaling for_each_element(const Scaling& scaling, int64_t count, int64_t run) {
  Scaling all{std::vector(count, 0.0), std::vector(count, 1.0)};
  for (int64_t i = 0; i < count && !scaling.scale.empty(); ++i) {
    all.offset[i] = scaling.offset[i / run % scaling.scale.size()];
    all.scale[i] = scaling.scale[i / run % scaling.scale.size()];
  }
  return all;
}

}  // namespace

NpuForm npu_form(const Exported& model) {
  const Task& task = model.config.task;
  const sdk::Program& program = model.network.program;
  NpuForm form;
  const Scaling scaling = npu_input_scaling(model, form);
  form.inputs =
      for_each_element(scaling, model.input_size(), model.input_size() / model.fitted.channels);
  form.outputs = for_each_element(npu_target_scaling(model, form), model.output_size(), 1);
  const bool is_like_input = task.reconstructs() && model.output_size() == model.input_size();
  const std::optional<Network> plain = in_forms(program, model.network.weights, has_onnx_form);
  NpuRewriter(plain ? *plain : model.network, scaling)
      .rewrite(form, task.predicts_labels(),
               is_like_input ? npu_shape(model.input_shape())
                             : program.values[program.outputs[0]].shape);
  return form;
}

}  // namespace trainhost
