// Random chains of calls, traced and computed by ATen side by side. Neither the tracer's shortcuts
// nor raising may change a result.
#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/randn.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <trainhost/torch/support.hpp>

#include <numeric>
#include <random>
#include <set>

#include "model/rewriting.hpp"
#include "sdk/exact_pass.hpp"

namespace trainhost::testing {
namespace {

class Chain {
 public:
  Chain(std::mt19937& random, std::set<std::string>& shortcuts)
      : random_(random), shortcuts_(shortcuts) {
    sdk::Shape shape(pick(2, 3));
    for (int64_t& size : shape) size = pick(1, 6);
    x_.traced = tracer_.input("input", shape);
    program.inputs = {x_.traced.value};
    shape.insert(shape.begin(), 2);
    x_.tensor = leaves.samples = at::randn(shape, at::kDouble).requires_grad_();
    for (int64_t count = pick(2, 6); count > 0; --count) {
      earlier_.push_back(x_);
      tracer_.name_nodes(std::to_string(earlier_.size()));
      add_any();
    }
    // An earlier value may have a second reader.
    const Both other = earlier_[pick(0, std::ssize(earlier_) - 1)];
    reshape({-1});
    if (pick(0, 2) == 0)
      call("concat", {Tracer::reshape(other.traced, {-1})}, {},
           at::cat({x_.tensor, other.tensor.flatten(1)}, 1));
    program.outputs = {tracer_.store(x_.traced)};
    prune(program);
  }

  const at::Tensor& output() const { return x_.tensor; }

  sdk::Program program;
  PassInputs leaves;
  std::string calls;

 private:
  struct Both {
    Traced traced;
    at::Tensor tensor;  // with the batch's dimension, unless it is a parameter
  };

  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  const sdk::Shape& shape() const { return x_.traced.shape; }
  int64_t rank() const { return std::ssize(shape()); }

  Both parameter(const sdk::Shape& shape) {
    program.variables.push_back({fmt::format("w{}", program.variables.size()), shape});
    leaves.variables.push_back(at::randn(shape, at::kDouble).requires_grad_());
    return {tracer_.variable(static_cast<int32_t>(program.variables.size() - 1)),
            leaves.variables.back()};
  }

  void call(const std::string& op, std::vector<Traced> others, const sdk::Attributes& attributes,
            const at::Tensor& result) {
    calls += fmt::format("{} {}, ", shape(), op);
    const int32_t before = x_.traced.value;
    others.insert(others.begin(), x_.traced);
    x_ = {tracer_.call(op, others, attributes), result};
    const sdk::Node* last = tracer_.producer(tracer_.value(x_.traced.value));
    if (last == nullptr || x_.traced.value == before) return;
    if (last->op != op) shortcuts_.insert(op + " of " + last->op);
    if (last->op == op && last->inputs[0] < before) shortcuts_.insert("merged " + op);
  }

  void reshape(sdk::Shape wanted) {
    x_.traced = Tracer::reshape(x_.traced, wanted);
    wanted.insert(wanted.begin(), x_.tensor.size(0));
    x_.tensor = x_.tensor.reshape(wanted);
  }

  void add_any() {
    const int64_t kind = pick(0, 11);
    const bool has_positions = rank() == 2 || rank() == 3;
    if (kind < 2) return permute();
    if (kind < 4) return slice(pick(0, rank() - 1));
    if (kind == 4) return pad();
    if (kind < 8 && has_positions) return convolve();
    if (kind == 8 && rank() == 2) return recur();
    if (kind == 9) return reduce();
    if (kind == 10) {
      sdk::Shape wanted = shape();
      std::erase(wanted, 1);
      wanted.insert(wanted.begin() + pick(0, std::ssize(wanted)), 1);
      return reshape(wanted);
    }
    combine();
  }

  void permute() {
    sdk::Shape order(rank());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < rank(); ++i) std::swap(order[i], order[pick(0, i)]);
    sdk::Shape whole{0};
    for (const int64_t dim : order) whole.push_back(1 + dim);
    call("permute", {}, {{"order", order}}, x_.tensor.permute(whole));
  }

  void slice(int64_t dim) {
    const int64_t start = pick(0, std::min<int64_t>(2, shape()[dim] - 1));
    const int64_t step = pick(0, 3) == 0 ? 2 : 1;
    const int64_t most = ((shape()[dim] - start - 1) / step) + 1;
    slice(dim, start, pick(0, 3) == 0 ? 1 : pick(std::max<int64_t>(most - 2, 1), most), step);
  }

  void slice(int64_t dim, int64_t start, int64_t length, int64_t step) {
    call("slice", {},
         {{"dim", sdk::Shape{dim}},
          {"start", sdk::Shape{start}},
          {"length", sdk::Shape{length}},
          {"step", sdk::Shape{step}}},
         x_.tensor.slice(1 + dim, start, start + ((length - 1) * step) + 1, step));
  }

  void pad() {
    const int64_t dim = pick(0, rank() - 1);
    const sdk::Shape widths{pick(shape()[dim] > 1 ? -1 : 0, 3), pick(0, 3)};
    const double value = pick(0, 3) == 0 ? 1.5 : 0;
    call("constant_pad", {},
         {{"dim", sdk::Shape{dim}},
          {"before", sdk::Shape{widths[0]}},
          {"after", sdk::Shape{widths[1]}},
          {"value", std::vector{value}}},
         at::constant_pad_nd(x_.tensor.transpose(1 + dim, -1), widths, value)
             .transpose(1 + dim, -1));
  }

  void convolve() {
    if (pick(0, 2) == 0) pad();
    const int64_t groups = pick(0, 2) == 0 ? shape()[0] : 1;
    sdk::Shape kernel{groups * pick(1, 3), shape()[0] / groups};
    std::array<sdk::Shape, 4> window;  // strides, dilations, and paddings before and after
    sdk::Shape widths;
    for (const int64_t size : std::span(shape()).subspan(1)) {
      const std::array own{pick(0, 2) == 0 ? int64_t{2} : 1, pick(1, 2), pick(0, 3), pick(0, 3)};
      for (size_t i = 0; i < own.size(); ++i) window[i].push_back(own[i]);
      widths.insert(widths.begin(), {own[2], own[3]});
      kernel.push_back(pick(1, std::min<int64_t>(3, ((size + own[2] + own[3] - 1) / own[1]) + 1)));
    }
    const Both weight = parameter(kernel);
    const Both bias = pick(0, 1) == 0 ? parameter({kernel[0]}) : Both();
    const sdk::Shape zeros(rank() - 1);
    call("convolution", {weight.traced, bias.traced},
         {{"stride", window[0]},
          {"dilation", window[1]},
          {"padding", window[2]},
          {"padding_end", window[3]},
          {"groups", sdk::Shape{groups}}},
         at::convolution(at::constant_pad_nd(x_.tensor, widths), weight.tensor, bias.tensor,
                         window[0], zeros, window[1], false, zeros, groups));
    if (pick(0, 1) == 0) slice(pick(1, rank() - 1));
  }

  void recur() {
    const int64_t directions = pick(1, 2);
    std::vector<Traced> traced;
    std::vector<at::Tensor> tensors;
    for (int64_t direction = 0; direction < directions; ++direction) {
      for (const sdk::Shape& own : std::vector<sdk::Shape>{{6, shape()[0]}, {6, 2}, {6}, {6}}) {
        const Both weight = parameter(own);
        traced.push_back(weight.traced);
        tensors.push_back(weight.tensor);
      }
    }
    const at::Tensor first = x_.tensor.new_zeros({directions, x_.tensor.size(0), 2});
    const at::Tensor states = std::get<0>(at::gru(x_.tensor.transpose(1, 2), first, tensors, true,
                                                  1, 0, true, directions == 2, true));
    call("gru", traced,
         {{"bidirectional", sdk::Shape{directions - 1}}, {"return_sequences", sdk::Shape{1}}},
         states.transpose(1, 2));
    earlier_.push_back(x_);
    if (pick(0, 2) > 0) slice(1, shape()[1] - 1, 1, 1);
  }

  void reduce() {
    sdk::Shape dims;
    for (int64_t dim = pick(0, 2) == 0 ? 0 : 1; dim < rank(); ++dim) {
      if (pick(0, 3) > 0) dims.push_back(dim);
    }
    if (dims.empty()) return;
    sdk::Shape whole = dims;
    for (int64_t& dim : whole) ++dim;
    const bool is_mean = pick(0, 1) == 0;
    call(is_mean ? "mean" : "amax", {}, {{"dims", dims}},
         is_mean ? x_.tensor.mean(whole, true) : x_.tensor.amax(whole, true));
  }

  void combine() {
    sdk::Shape own = shape();
    if (pick(0, 2) == 0) own[pick(0, rank() - 1)] = 1;
    const Both other = pick(0, 1) == 0 ? parameter(own)
                                       : Both{tracer_.call("tanh", {x_.traced}), x_.tensor.tanh()};
    const bool adds = pick(0, 1) == 0;
    call(adds ? "plus" : "minus", {other.traced}, {}, x_.tensor.add(other.tensor, adds ? 1 : -1));
  }

  std::mt19937& random_;
  std::set<std::string>& shortcuts_;
  Tracer tracer_{program};
  Both x_;
  std::vector<Both> earlier_;
};

TEST(Raising, AndTheTracersShortcutsChangeNoResult) {
  std::mt19937 random(1);
  at::manual_seed(1);
  std::set<std::string> shortcuts;
  std::set<std::string> layers;
  for (int trial = 0; trial < 600; ++trial) {
    const Chain chain(random, shortcuts);
    SCOPED_TRACE(fmt::format("trial {}: {}", trial, chain.calls));
    PassInputs inputs{chain.leaves.samples.detach(), {}};
    for (const at::Tensor& variable : chain.leaves.variables)
      inputs.variables.push_back(variable.detach());
    const Results expected = results_of(chain.program, chain.leaves, chain.output());
    const sdk::Program high = raised(chain.program);
    const sdk::Program low =
        lowered_unless(high, [](const sdk::Node& /*node*/) { return false; }).program;
    for (const sdk::Program* program : {&chain.program, &high, &low})
      EXPECT_THAT(differences(exact_pass(*program, inputs), expected, 1e-9), ::testing::IsEmpty());
    for (const sdk::Node& node : high.nodes) {
      EXPECT_TRUE(kit::runs(high, node)) << node.op;
      layers.insert(node.integer_or("return_sequences", 1) == 0 ? "last state" : node.op);
    }
  }
  EXPECT_THAT(shortcuts, ::testing::IsSupersetOf({"slice of convolution", "slice of permute",
                                                  "merged permute", "merged convolution"}));
  EXPECT_THAT(layers, ::testing::IsSupersetOf({"add", "subtract", "position_embedding", "transpose",
                                               "global_avg_pool", "global_max_pool", "pad",
                                               "conv1d", "conv2d", "flatten", "last state"}));
}

}  // namespace
}  // namespace trainhost::testing
