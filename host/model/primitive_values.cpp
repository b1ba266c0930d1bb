#include "model/primitive_values.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "base/failure.hpp"

namespace trainhost {
namespace {

// Where the element at `index` of `shape` lies, by these strides.
int64_t strided_place(int64_t index, const sdk::Shape& shape, const sdk::Shape& strides) {
  int64_t place = 0;
  for (size_t dim = shape.size(); dim-- > 0; index /= shape[dim])
    place += index % shape[dim] * strides[dim];
  return place;
}

class Evaluation {
 public:
  Evaluation(const sdk::Program& program, const sdk::Node& node,
             std::span<const std::span<const float>> inputs)
      : program_(program), node_(node), inputs_(inputs), shape_(program.output_of(node).shape) {}

  std::vector<float> run() const {
    const std::string& op = node_.op;
    if (op == "reshape" || op == "dropout" || op == "detach")
      return {inputs_[0].begin(), inputs_[0].end()};
    if (sdk::find_primitive(op)->is_elementwise) return elementwise();
    if (op == "sum" || op == "amax") return reduced();
    if (op == "matmul") return matmul();
    if (op == "convolution") return convolution();
    if (op == "concat") return joined();
    if (op == "gather") return gathered();
    if (op != "permute" && op != "slice")
      reject("layer {} ({}) cannot be computed from the weights alone", node_.name, op);
    const StridedView view = strided_view(program_, node_);
    return each(
        [&](int64_t i) { return inputs_[0][view.start + strided_place(i, shape_, view.strides)]; });
  }

 private:
  const sdk::Shape& shape_of(size_t input) const {
    return program_.values[node_.inputs[input]].shape;
  }

  template <class Element>
  std::vector<float> each(const Element& element) const {
    std::vector<float> values(sdk::element_count(shape_));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(element(i));
    return values;
  }

  std::vector<float> elementwise() const {
    using Operands = const std::array<float, 3>&;
    static const std::map<std::string, float (*)(Operands)> formulas{
        {"erf", [](Operands x) { return std::erf(x[0]); }},
        {"exp", [](Operands x) { return std::exp(x[0]); }},
        {"log", [](Operands x) { return std::log(x[0]); }},
        {"round", [](Operands x) { return std::nearbyint(x[0]); }},
        {"sin", [](Operands x) { return std::sin(x[0]); }},
        {"sqrt", [](Operands x) { return std::sqrt(x[0]); }},
        {"tanh", [](Operands x) { return std::tanh(x[0]); }},
        {"plus", [](Operands x) { return x[0] + x[1]; }},
        {"minus", [](Operands x) { return x[0] - x[1]; }},
        {"multiply", [](Operands x) { return x[0] * x[1]; }},
        {"divide", [](Operands x) { return x[0] / x[1]; }},
        {"less", [](Operands x) { return x[0] < x[1] ? 1.0F : 0.0F; }},
        {"where", [](Operands x) { return x[0] != 0 ? x[1] : x[2]; }}};
    const auto formula = formulas.at(node_.op);
    std::vector<sdk::Shape> strides(inputs_.size());
    for (size_t k = 0; k < strides.size(); ++k)
      strides[k] = sdk::broadcast_strides(shape_of(k), shape_);
    return each([&](int64_t i) {
      std::array<float, 3> operands{};
      for (size_t k = 0; k < strides.size(); ++k)
        operands.at(k) = inputs_[k][strided_place(i, shape_, strides[k])];
      return formula(operands);
    });
  }

  std::vector<float> reduced() const {
    const bool sums = node_.op == "sum";
    const sdk::Shape strides = sdk::broadcast_strides(shape_, shape_of(0));
    std::vector<double> totals(sdk::element_count(shape_),
                               sums ? 0 : -std::numeric_limits<double>::infinity());
    for (int64_t i = 0; i < std::ssize(inputs_[0]); ++i) {
      double& total = totals[strided_place(i, shape_of(0), strides)];
      total = sums ? total + inputs_[0][i] : std::max<double>(total, inputs_[0][i]);
    }
    return each([&](int64_t i) { return totals[i]; });
  }

  std::vector<float> matmul() const {
    const sdk::Shape left = matmul_strides(program_, node_, 0);
    const sdk::Shape right = matmul_strides(program_, node_, 1);
    const int64_t depth = shape_of(0).back();
    return each([&](int64_t i) {
      const float* row = &inputs_[0][strided_place(i, shape_, left)];
      const float* column = &inputs_[1][strided_place(i, shape_, right)];
      double total = 0;
      for (int64_t k = 0; k < depth; ++k) total += double{row[k]} * column[k * shape_.back()];
      return total;
    });
  }

  // The place within a channel of the input that a tap of the kernel reads, or -1 in the padding.
  int64_t tapped_place(int64_t output, int64_t tap) const {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t dim = shape_.size() - 1; dim > 0; --dim) {
      const int64_t position = (output % shape_[dim] * node_.integers("stride")[dim - 1]) +
                               (tap % shape_of(1)[dim + 1] * node_.integers("dilation")[dim - 1]) -
                               node_.integers("padding")[dim - 1];
      if (position < 0 || position >= shape_of(0)[dim]) return -1;
      place += position * stride;
      stride *= shape_of(0)[dim];
      output /= shape_[dim];
      tap /= shape_of(1)[dim + 1];
    }
    return place;
  }

  std::vector<float> convolution() const {
    const sdk::AroundDim weight = sdk::around_dim(shape_of(1), 1);
    const int64_t places = sdk::around_dim(shape_, 0).inner;
    const int64_t input_places = sdk::around_dim(shape_of(0), 0).inner;
    const int64_t outputs_in_group = weight.outer / node_.integer("groups");
    return each([&](int64_t i) {
      const int64_t out = i / places;
      const int64_t first = out / outputs_in_group * weight.size;
      double total = inputs_.size() > 2 ? inputs_[2][out] : 0;
      for (int64_t tap = 0; tap < weight.inner; ++tap) {
        const int64_t place = tapped_place(i % places, tap);
        for (int64_t in = 0; place >= 0 && in < weight.size; ++in) {
          total += double{inputs_[1][(((out * weight.size) + in) * weight.inner) + tap]} *
                   inputs_[0][((first + in) * input_places) + place];
        }
      }
      return total;
    });
  }

  std::vector<float> joined() const {
    const int64_t rows = sdk::around_dim(shape_, node_.integer("dim")).outer;
    std::vector<float> values;
    for (int64_t row = 0; row < rows; ++row) {
      for (const std::span<const float> input : inputs_) {
        const int64_t width = std::ssize(input) / rows;
        std::ranges::copy(input.subspan(row * width, width), std::back_inserter(values));
      }
    }
    return values;
  }

  std::vector<float> gathered() const {
    const sdk::AroundDim from = sdk::around_dim(shape_of(0), node_.integer("dim"));
    const int64_t count = std::ssize(inputs_[1]);
    return each([&](int64_t i) {
      const int64_t position = gathered_position(inputs_[1][i / from.inner % count], from.size);
      const int64_t row = (i / from.inner / count * from.size) + position;
      return inputs_[0][(row * from.inner) + (i % from.inner)];
    });
  }

  const sdk::Program& program_;
  const sdk::Node& node_;
  std::span<const std::span<const float>> inputs_;
  const sdk::Shape& shape_;
};

}  // namespace

std::vector<float> primitive_values(const sdk::Program& program, const sdk::Node& node,
                                    std::span<const std::span<const float>> inputs) {
  return Evaluation(program, node, inputs).run();
}

std::vector<float> constant_values(const sdk::Node& node) {
  const std::span<const double> given = node.reals("values");
  std::vector<float> values(sdk::element_count(node.integers("shape")));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(given[i % given.size()]);
  return values;
}

int64_t gathered_position(float number, int64_t size) {
  return number > 0 ? static_cast<int64_t>(std::min(number, static_cast<float>(size - 1))) : 0;
}

StridedView strided_view(const sdk::Program& program, const sdk::Node& node) {
  const sdk::Shape& input = program.input_of(node).shape;
  const sdk::Shape own = sdk::broadcast_strides(input, input);
  StridedView view{0, own};
  if (node.op == "permute") {
    for (size_t dim = 0; dim < own.size(); ++dim)
      view.strides[dim] = own[node.integers("order")[dim]];
  } else {
    view.start = node.integer("start") * own[node.integer("dim")];
    view.strides[node.integer("dim")] *= node.integer("step");
  }
  return view;
}

sdk::Shape matmul_strides(const sdk::Program& program, const sdk::Node& node, size_t input) {
  sdk::Shape strides = sdk::broadcast_strides(program.values[node.inputs[input]].shape,
                                              program.output_of(node).shape);
  strides[strides.size() - 1 - input] = 0;
  return strides;
}

}  // namespace trainhost
