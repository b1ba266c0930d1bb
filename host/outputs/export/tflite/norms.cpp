#include "outputs/export/tflite/norms.hpp"

#include <algorithm>
#include <map>

#include "model/grids.hpp"
#include "model/traced.hpp"

namespace trainhost::tflite {
namespace {

// Puts copies of each such batch norm and of its rounding right behind the products. The old
// rounding then takes what they give, and changes nothing.
class NormMover {
 public:
  explicit NormMover(const Network& old)
      : old_(old), users_(sole_users(old.program)), sources_(users_.size()), new_(old) {
    new_.program.nodes.clear();
  }

  Network run() {
    std::map<const sdk::Node*, int32_t> new_inputs;  // by the quantizer
    for (const sdk::Node& node : old_.program.nodes) {
      sources_[node.outputs[0]] = &node;
      sdk::Node& copy = new_.program.nodes.emplace_back(node);
      if (new_inputs.contains(&node)) copy.inputs = {new_inputs.at(&node)};
      const Rounding rounding = rounding_after(users_, node);
      if (node.op != "batch_norm" || rounding.quantizer == nullptr) continue;
      const int32_t input = node.inputs[0];
      if (joins_products(input)) {
        new_inputs[rounding.quantizer] = in_parts(input, node, 0, rounding);
      } else if (rounding.clamp == nullptr && comes_from(input, "relu") &&
                 is_sums(sources_[input]->inputs[0])) {
        new_inputs[rounding.quantizer] = before_relu(*sources_[input], node, rounding);
      }
    }
    drop_unused(new_);
    return folded(new_);
  }

 private:
  // These three are false of a value that has several users.
  bool comes_from(int32_t value, std::string_view op) const {
    return users_[value] != nullptr && sources_[value] != nullptr && sources_[value]->op == op;
  }

  bool is_sums(int32_t value) const {
    return users_[value] != nullptr && sources_[value] != nullptr && is_product(*sources_[value]);
  }

  bool joins_products(int32_t value) const {
    return comes_from(value, "concat") && sources_[value]->integer("dim") == 0 &&
           std::ranges::any_of(sources_[value]->inputs,
                               [&](int32_t part) { return is_sums(part) || joins_products(part); });
  }

  int32_t add(sdk::Node node, std::vector<int32_t> inputs, sdk::Shape shape) {
    node.inputs = std::move(inputs);
    node.outputs = {static_cast<int32_t>(new_.program.values.size())};
    new_.program.values.push_back({node.name + ":output", std::move(shape)});
    return new_.program.nodes.emplace_back(std::move(node)).outputs[0];
  }

  int32_t add_after(int32_t value, const sdk::Node& node) {
    return add(node, {value}, new_.program.values[value].shape);
  }

  int32_t add_variable(const std::string& name, const sdk::Shape& shape,
                       std::vector<float> numbers) {
    new_.program.variables.push_back({name, shape});
    new_.weights.push_back(std::move(numbers));
    return static_cast<int32_t>(new_.weights.size() - 1);
  }

  // The value has the norm's channels from `first` on.
  int32_t normed_and_rounded(int32_t value, sdk::Node norm, int64_t first,
                             const Rounding& rounding) {
    const int64_t channels = old_.program.values[value].shape[0];
    for (int32_t& variable : norm.variables) {
      const auto start = old_.weights[variable].begin() + first;
      variable = add_variable(norm.name, {channels}, {start, start + channels});
    }
    value = add_after(value, norm);
    if (rounding.clamp != nullptr) value = add_after(value, *rounding.clamp);
    return add_after(value, *rounding.quantizer);
  }

  // The same, for each part of a concat by itself.
  int32_t in_parts(int32_t value, const sdk::Node& norm, int64_t first, const Rounding& rounding) {
    if (!joins_products(value)) return normed_and_rounded(value, norm, first, rounding);
    std::vector<int32_t> parts;
    for (const int32_t part : sources_[value]->inputs) {
      parts.push_back(in_parts(part, norm, first, rounding));
      first += old_.program.values[part].shape[0];
    }
    return add_after(add(*sources_[value], parts, old_.program.values[value].shape),
                     *rounding.quantizer);
  }

  // factor * relu(x) + shift is factor * x + shift, but no less than the shift, or no more where
  // the factor is negative.
  int32_t before_relu(const sdk::Node& relu, const sdk::Node& norm, const Rounding& rounding) {
    const Affine affine = batch_norm_affine(old_, norm);
    const sdk::Shape& shape = old_.program.output_of(norm).shape;
    sdk::Shape by_channel(shape.size(), 1);
    by_channel[0] = shape[0];
    int32_t value = normed_and_rounded(relu.inputs[0], norm, 0, rounding);
    for (const float sign : {1.0F, -1.0F}) {
      const std::vector unbounded(shape[0], static_cast<float>(-sign * kHuge));
      std::vector<float> bounds = unbounded;
      for (size_t i = 0; i < bounds.size(); ++i) {
        if (sign * affine.factor[i] > 0) bounds[i] = affine.shift[i];
      }
      if (bounds == unbounded) continue;
      const int32_t variable = add_variable(norm.name, by_channel, bounds);
      const int32_t bound = add({norm.name, "variable", {}, {}, {variable}, {}}, {}, by_channel);
      const sdk::Node limit{norm.name, sign > 0 ? "maximum" : "minimum", {}, {}, {}, {}};
      value = add_after(add(limit, {value, bound}, shape), *rounding.quantizer);
    }
    return value;
  }

  const Network& old_;
  SoleUsers users_;
  std::vector<const sdk::Node*> sources_;  // by the value
  Network new_;                            // its first values and variables are the old ones
};

}  // namespace

Network with_norms_in_products(const Network& network) {
  return NormMover(network).run();
}

}  // namespace trainhost::tflite
