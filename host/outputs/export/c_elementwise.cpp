// One loop for each run of layers that are a formula for each element. What passes between them
// takes no memory, bytes are converted as they are read, and a rounding at the end writes bytes.
#include <fmt/args.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

#include "outputs/export/c_loops.hpp"

namespace trainhost {
namespace {

constexpr size_t kLongestRun = 64;

struct Formula {
  std::string text;  // a C expression of the inputs {0}, {1} and {2}
  Operations work;
};

// Its text is empty for an op that has none.
Formula formula_of(const sdk::Node& node) {
  constexpr Operations kAdd{.adds = 1};
  constexpr Operations kChoice{.comparisons = 1};
  static const std::map<std::string, Formula> formulas{
      {"erf", {"erff({0})", {.exponentials = 0.8}}},
      {"exp", {"expf({0})", {.exponentials = 1}}},
      {"log", {"logf({0})", {.exponentials = 1}}},
      {"round", {"rintf({0})", {.plain = 18, .adds = 2}}},
      {"sin", {"sinf({0})", {.exponentials = 1}}},
      {"sqrt", {"sqrtf({0})", {.roots = 1}}},
      {"tanh", {"tanhf({0})", {.exponentials = 1.4}}},
      {"plus", {"{0} + {1}", kAdd}},
      {"minus", {"{0} - {1}", kAdd}},
      {"multiply", {"{0} * {1}", {.products = 1}}},
      {"divide", {"{0} / {1}", {.quotients = 1}}},
      {"less", {"{0} < {1} ? 1.0f : 0.0f", kChoice}},
      {"where", {"{0} != 0 ? {1} : {2}", kChoice}},
      {"add", {"{0} + {1}", kAdd}},
      {"subtract", {"{0} - {1}", kAdd}},
      {"position_embedding", {"{0} + {1}", kAdd}},
      {"relu", {"{0} < 0 ? 0 : {0}", kChoice}},
      {"relu6", {"th_clamp({0}, 0, 6)", {.comparisons = 1.7}}},
      {"sigmoid", {"th_sigmoid({0})", {.adds = 1, .quotients = 1, .exponentials = 1}}},
      {"silu",
       {"{0} * th_sigmoid({0})", {.adds = 1, .products = 1, .quotients = 1, .exponentials = 1}}},
      {"gelu",
       {"{0} * (1 + erff({0} * 0.70710678f)) / 2",
        {.adds = 1, .products = 3, .exponentials = 0.8}}},
      {"hardswish",
       {"{0} * th_clamp({0} + 3, 0, 6) / 6",
        {.adds = 1, .products = 1, .quotients = 1, .comparisons = 2}}},
      {"softplus", {"{0} > 20 ? {0} : log1pf(expf({0}))", {.comparisons = 1, .exponentials = 2}}}};
  if (node.op == "leaky_relu")
    return {"{0} < 0 ? {0} * " + c_float(node.real("negative_slope")) + " : {0}",
            {.products = 0.5, .comparisons = 1}};
  if (node.op == "elu")
    return {"{0} < 0 ? expm1f({0}) * " + c_float(node.real("alpha")) + " : {0}",
            {.comparisons = 1, .exponentials = 0.5}};
  return formulas.contains(node.op) ? formulas.at(node.op) : Formula();
}

bool is_float_formula(const LayerWriter& out, const sdk::Node& node) {
  return !formula_of(node).text.empty() && out.grid_at(node.outputs[0]) == nullptr &&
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
            fmt::format("th_rounded(*{}, {}, {})", grid_record(out_, {nullptr, next}),
                        rounding_constant(out_, *next), names_.at(next->inputs[0])));
      out_.spend(Operations{.plain = 8, .adds = 1} * out_.count());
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
    out_.spend(Operations{.plain = 1, .products = 1, .conversions = 1} * out_.count());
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
    const Formula formula = formula_of(node);
    names_[node.outputs[0]] = declare(fmt::vformat(formula.text, operands));
    out_.spend(formula.work * out_.count());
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
