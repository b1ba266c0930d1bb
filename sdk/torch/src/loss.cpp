#include "loss.hpp"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/softplus.h>

#include <map>

namespace trainhost::kit {
namespace {

// Each gives the sum over the samples. `output` is [samples, outputs], and so is a real `target`.
using LossFunction = at::Tensor (*)(const sdk::Node& node, const at::Tensor& output,
                                    const at::Tensor& target);

at::Tensor sum_of_means(const at::Tensor& elements) {
  return elements.sum().div(elements.size(1));
}

at::Tensor cross_entropy(const sdk::Node& node, const at::Tensor& output,
                         const at::Tensor& target) {
  constexpr int64_t kNoClass = -100;
  return at::cross_entropy_loss(output, target, {}, at::Reduction::Sum, kNoClass,
                                node.real_or("label_smoothing", 0));
}

at::Tensor step_cross_entropy(const sdk::Node& node, const at::Tensor& output,
                              const at::Tensor& target) {
  constexpr int64_t kNoClass = -1;
  const int64_t steps = target.size(1);
  // A row for each step: the kernel for [samples, classes, steps] sums in no fixed order on a GPU.
  const at::Tensor logits = output.unflatten(1, {-1, steps}).transpose(1, 2).flatten(0, 1);
  return at::cross_entropy_loss(logits, target.flatten().to(at::kLong), {}, at::Reduction::Sum,
                                kNoClass, node.real_or("label_smoothing", 0))
      .div(steps);
}

at::Tensor binary_cross_entropy(const sdk::Node& node, const at::Tensor& output,
                                const at::Tensor& target) {
  const double smoothing = node.real_or("label_smoothing", 0);
  const at::Tensor wanted = smoothing == 0 ? target : target.mul(1 - smoothing).add(smoothing / 2);
  return sum_of_means(at::softplus(output).sub(output.mul(wanted)));
}

at::Tensor mse(const sdk::Node& /*node*/, const at::Tensor& output, const at::Tensor& target) {
  return sum_of_means(output.sub(target).square());
}

at::Tensor mae(const sdk::Node& /*node*/, const at::Tensor& output, const at::Tensor& target) {
  return sum_of_means(output.sub(target).abs());
}

at::Tensor huber(const sdk::Node& node, const at::Tensor& output, const at::Tensor& target) {
  const at::Tensor error = output.sub(target).abs();
  const at::Tensor within = error.clamp_max(node.real("delta"));
  return sum_of_means(within.mul(error.sub(within.mul(0.5))));
}

at::Tensor gaussian_nll(const sdk::Node& node, const at::Tensor& output, const at::Tensor& target) {
  const std::vector<at::Tensor> halves = output.chunk(2, 1);
  const at::Tensor variance = at::softplus(halves[1]).add(node.real("eps"));
  return sum_of_means(halves[0].sub(target).square().div(variance).add(variance.log())).mul(0.5);
}

at::Tensor quantile(const sdk::Node& node, const at::Tensor& output, const at::Tensor& target) {
  const std::span<const double> levels = node.reals("quantiles");
  const std::vector<at::Tensor> parts = output.chunk(std::ssize(levels), 1);
  at::Tensor total;
  for (size_t i = 0; i < levels.size(); ++i) {
    const at::Tensor excess = target.sub(parts[i]);
    const at::Tensor pinball = excess.mul(levels[i]).add(excess.neg().relu());
    total = i == 0 ? pinball : total.add(pinball);
  }
  return sum_of_means(total).div(int64_t{std::ssize(levels)});
}

struct Loss {
  LossFunction run;
  std::vector<std::string_view> attributes;
};

const Loss& find_loss(const sdk::Node& node) {
  static const std::map<std::string_view, Loss> losses = {
      {"binary_cross_entropy", {binary_cross_entropy, {"label_smoothing"}}},
      {"cross_entropy", {cross_entropy, {"label_smoothing"}}},
      {"gaussian_nll", {gaussian_nll, {"eps"}}},
      {"huber", {huber, {"delta"}}},
      {"mae", {mae, {}}},
      {"mse", {mse, {}}},
      {"quantile", {quantile, {"quantiles"}}},
      {"step_cross_entropy", {step_cross_entropy, {"label_smoothing"}}}};
  const auto found = losses.find(node.op);
  if (found == losses.end()) node.decline("this op is not supported");
  return found->second;
}

at::Tensor penalty(const sdk::Program& program, const std::vector<at::Tensor>& variables) {
  at::Tensor total;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!program.variables[i].is_parameter) continue;
    const at::Tensor own = variables[i].abs().add(variables[i].square()).sum();
    total = total.defined() ? total.add(own) : own;
  }
  return total.mul(program.loss.real("penalty"));
}

}  // namespace

void check_loss_supported(const sdk::Node& loss) {
  std::vector<std::string_view> known = find_loss(loss).attributes;
  known.insert(known.end(), {"members", "penalty"});
  loss.accept_only(known);
}

at::Tensor loss_sum(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                    const std::vector<at::Tensor>& values) {
  const sdk::Node& node = program.loss;
  at::Tensor output = values[node.inputs.at(0)].flatten(1);
  at::Tensor target = values[node.inputs.at(1)];
  const int64_t samples = output.size(0);
  output = output.to(c10::promoteTypes(output.scalar_type(), at::kFloat));
  if (target.is_floating_point()) target = target.flatten(1);

  const int64_t members = node.integer_or("members", 1);
  at::Tensor sum;
  for (const at::Tensor& own : members == 1 ? std::vector{output} : output.chunk(members, 1)) {
    const at::Tensor part = find_loss(node).run(node, own, target);
    sum = sum.defined() ? sum.add(part) : part;
  }
  if (node.attributes.contains("penalty")) sum = sum.add(penalty(program, variables).mul(samples));
  return sum;
}

}  // namespace trainhost::kit
