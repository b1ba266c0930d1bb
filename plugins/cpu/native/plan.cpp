#include "native/plan.hpp"

#include <trainhost/sdk/costs.hpp>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>

namespace trainhost::cpu {
namespace {

// What an element's pointwise passes cost, in multiply-adds.
constexpr double kWorkForAnElement = 8;
constexpr double kWorkForACell = 300;  // of an LSTM or a GRU, at one step

// The vectors of a tile's scratch. CPUs with 8 lanes have the least L2 cache for theirs.
Index tile_vectors(Index lanes) {
  return lanes == 8 ? 3072 : 6144;
}

bool is_recurrent(const sdk::Node& node) {
  return node.op == "lstm" || node.op == "gru";
}

// Multiply-adds for one sample's forward pass.
double products_of(const sdk::Program& program, const sdk::Node& node) {
  const sdk::Shape& in = program.input_of(node).shape;
  const sdk::Shape& out = program.output_of(node).shape;
  const auto outputs = static_cast<double>(sdk::element_count(out));
  if (node.op == "matmul") return outputs * static_cast<double>(in.back());
  if (node.op == "convolution" || node.op == "scaled_dot_product_attention") {
    const sdk::Shape& second = program.values.at(node.inputs.at(1)).shape;
    return outputs * static_cast<double>(node.op == "convolution"
                                             ? sdk::element_count(second) / second.front()
                                             : 2 * second.end()[-2]);
  }
  double weights = 0;
  for (const int32_t index : node.variables) {
    const sdk::Shape& shape = program.variables[index].shape;
    if (shape.size() > 1) weights += static_cast<double>(sdk::element_count(shape));
  }
  Index uses = sdk::element_count(out) / (node.op.starts_with("conv") ? out.front() : out.back());
  if (is_recurrent(node) || node.op == "pooled_kernels") uses = in.back();
  return weights * static_cast<double>(uses);
}

bool runs_blockwise(const sdk::Program& program) {
  const std::vector<bool> shared = sdk::shared_values(program);
  return program.parameter_count() <= kWeightsInCache &&
         std::ranges::all_of(program.nodes, [&](const sdk::Node& node) {
           return node.inputs.empty() || (program.output_of(node).shape.size() == 1 &&
                                          !shared[node.outputs[0]] && node.op != "batch_norm" &&
                                          node.op != "batch_mean" && node.op != "pooled_kernels");
         });
}

Index threads_for(const sdk::Program& program, const Plan& plan, ThreadBudget budget) {
  if (plan.is_blockwise) {
    budget.most = static_cast<int>(std::min<Index>(budget.most, plan.max_blocks));
    budget.work_for_each /= 5;  // it has that many fewer phases
  }
  const Index samples = plan.max_blocks * plan.lanes;
  double work = 0;
  const std::vector<bool> shared = sdk::shared_values(program);
  for (const sdk::Node& node : program.nodes) {
    if (shared[node.outputs[0]]) continue;
    const auto outputs = static_cast<double>(sdk::element_count(program.output_of(node).shape));
    if (is_recurrent(node))
      work += kWorkForACell * static_cast<double>(program.output_of(node).shape[0] *
                                                  program.input_of(node).shape[1]);
    work += (3 * products_of(program, node)) + (kWorkForAnElement * outputs);
  }

  return static_cast<Index>(std::clamp<double>(
      work * static_cast<double>(samples) / budget.work_for_each, 1, budget.most));
}

}  // namespace

bool suits_narrow_vectors(const sdk::Program& program, Index max_samples, Precision precision) {
  // Beyond this many multiply-adds an element, products with channels in the lanes lose more.
  constexpr double kMostProducts = 100;
  return max_samples <= 4 && precision == Precision::fp32 &&
         sdk::multiply_adds(program) * static_cast<double>(max_samples) <
             kMostProducts * sdk::output_elements(program);
}

Plan::Plan(const sdk::Program& program, Index max_samples, ThreadBudget budget, Precision precision)
    : optimizer(sdk::read_optimizer(program.optimizer)),
      precision(precision),
      lanes(kernels::lanes()),
      max_samples(max_samples),
      max_blocks(divide_up(max_samples, lanes)),
      is_blockwise(runs_blockwise(program)),
      threads(threads_for(program, *this, budget)),
      variables(program, std::ssize(optimizer.slots), arena, lanes, threads) {
  for (Buffer<float>* buffer : {&scratch.input, &scratch.input_gradient, &scratch.output_gradient,
                                &scratch.weight_gradient, &scratch.work}) {
    *buffer = arena.reserve<float>(Use::workspace, 0, threads);
  }
}

Index Plan::cached_size(Index extent, Index vectors, Index least) const {
  const Index in_cache = tile_vectors(lanes) / vectors;
  return divide_up(extent, divide_up(extent, std::max(in_cache, least)));
}

Index Plan::tile_size(Index extent, Index vectors, Index multiple) const {
  if (is_blockwise) return extent;
  const Index in_cache = tile_vectors(lanes) / vectors;
  const Index for_threads = threads / std::gcd(threads, max_blocks);
  const Index tiles = round_up(divide_up(extent, std::max(in_cache, 4 * multiple)), for_threads);
  return std::min(extent, round_up(divide_up(extent, tiles), multiple));
}

}  // namespace trainhost::cpu
