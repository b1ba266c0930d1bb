// One loop for each run of layers that are a formula for each element. What passes between them
// takes no memory, bytes are converted as they are read, and a rounding at the end writes bytes.
#include <fmt/args.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "outputs/export/c_loops.hpp"

namespace trainhost {
namespace {

constexpr size_t kLongestRun = 64;

// As a C expression of the inputs {0}, {1} and {2}; empty for an op that has none.
std::string formula_of(const sdk::Node& node) {
  static const std::map<std::string, std::string> formulas{
      {"erf", "erff({0})"},
      {"exp", "expf({0})"},
      {"log", "logf({0})"},
      {"round", "rintf({0})"},
      {"sin", "sinf({0})"},
      {"sqrt", "sqrtf({0})"},
      {"tanh", "tanhf({0})"},
      {"plus", "{0} + {1}"},
      {"minus", "{0} - {1}"},
      {"multiply", "{0} * {1}"},
      {"divide", "{0} / {1}"},
      {"less", "{0} < {1} ? 1.0f : 0.0f"},
      {"where", "{0} != 0 ? {1} : {2}"},
      {"add", "{0} + {1}"},
      {"subtract", "{0} - {1}"},
      {"position_embedding", "{0} + {1}"},
      {"relu", "{0} < 0 ? 0 : {0}"},
      {"relu6", "th_clamp({0}, 0, 6)"},
      {"sigmoid", "th_sigmoid({0})"},
      {"silu", "{0} * th_sigmoid({0})"},
      {"gelu", "{0} * (1 + erff({0} * 0.70710678f)) / 2"},
      {"hardswish", "{0} * th_clamp({0} + 3, 0, 6) / 6"},
      {"softplus", "{0} > 20 ? {0} : log1pf(expf({0}))"}};
  if (node.op == "leaky_relu")
    return "{0} < 0 ? {0} * " + c_float(node.real("negative_slope")) + " : {0}";
  if (node.op == "elu") return "{0} < 0 ? expm1f({0}) * " + c_float(node.real("alpha")) + " : {0}";
  return formulas.contains(node.op) ? formulas.at(node.op) : "";
}

bool is_float_formula(const LayerWriter& out, const sdk::Node& node) {
  return !formula_of(node).empty() && out.grid_at(node.outputs[0]) == nullptr &&
         !out.mixes_in_integers(node);
}

class ElementwiseRun {
 public:
  explicit ElementwiseRun(LayerWriter& out) : out_(out), loops_(out, out.out_shape()) {}

  void write() {
    compute(out_.node());
    const sdk::Node* next = out_.upcoming();
    for (; next != nullptr && computed_.size() < kLongestRun && is_float_formula(out_, *next) &&
           out_.shape_of(next->outputs[0]) == out_.out_shape();
         next = out_.upcoming()) {
      out_.take(*next);
      compute(*next);
    }
    const bool rounds = next != nullptr && next->op == "fake_quantize" &&
                        std::ranges::count(computed_, next->inputs[0]) > 0;
    if (rounds) out_.take(*next);
    // All is read before any is written, so an output may take an input's place.
    for (const int32_t value : computed_) {
      if (out_.uses_of(value) > 0) store(value, false, names_.at(value));
    }
    if (rounds) {
      store(next->outputs[0], true,
            fmt::format("th_rounded({}, {} * {})", grid_record(out_, {nullptr, next}),
                        names_.at(next->inputs[0]), c_float(1 / out_.step_of(*next))));
    }
    loops_.write(statements_);
  }

 private:
  std::string declare(const std::string& expression) {
    std::string name = fmt::format("v{}", statements_.size());
    statements_.push_back(fmt::format("const float {} = {};", name, expression));
    return name;
  }

  std::string element(const std::string& address, bool holds_bytes, int32_t like) {
    return loops_.read(address, holds_bytes,
                       sdk::broadcast_strides(out_.shape_of(like), out_.out_shape()));
  }

  std::string load(int32_t value) {
    const sdk::Node* source = out_.source_at(value);
    if (source != nullptr && source->op == "constant" && source->reals("values").size() == 1)
      return c_float(source->reals("values")[0]);
    read_.push_back(value);
    const sdk::Node* grid = out_.grid_at(value);
    std::string stored = element(out_.address_of(value), grid != nullptr, value);
    if (grid == nullptr) return stored;
    return fmt::format("(float)((int32_t){} - {}) * {}", stored, zero_of(*grid),
                       c_float(out_.step_of(*grid)));
  }

  void compute(const sdk::Node& node) {
    fmt::dynamic_format_arg_store<fmt::format_context> operands;
    for (const int32_t value : node.inputs) {
      if (!names_.contains(value)) names_[value] = declare(load(value));
      operands.push_back(names_.at(value));
    }
    if (!node.variables.empty())
      operands.push_back(declare(element(out_.variable_of(node), false, node.outputs[0])));
    names_[node.outputs[0]] = declare(fmt::vformat(formula_of(node), operands));
    computed_.push_back(node.outputs[0]);
  }

  void store(int32_t value, bool holds_bytes, const std::string& expression) {
    const std::string address = out_.place(value, holds_bytes, read_);
    statements_.push_back(
        fmt::format("{} = {};", loops_.written(address, holds_bytes), expression));
  }

  LayerWriter& out_;
  Loops loops_;
  std::vector<std::string> statements_;
  std::map<int32_t, std::string> names_;  // of the values in the loop
  std::vector<int32_t> read_;
  std::vector<int32_t> computed_;
};

}  // namespace

bool write_elementwise(LayerWriter& out) {
  if (!is_float_formula(out, out.node())) return false;
  ElementwiseRun(out).write();
  return true;
}

}  // namespace trainhost
