#include "native/plan.hpp"

#include <algorithm>
#include <numeric>

namespace trainhost::cpu {
namespace {

// What an element's pointwise passes cost, in multiply-adds.
constexpr double kWorkForAnElement = 8;
constexpr Index kTileBytes = Index{96} * 1024;

Index threads_for(const sdk::Program& program, Index blocks, Index lanes, ThreadBudget budget) {
  double work = 0;
  Index tiles = 1;  // linear layers are shared out by whole blocks
  for (const sdk::Node& node : program.nodes) {
    const sdk::Shape& shape = program.output_of(node).shape;
    double each = kWorkForAnElement;
    if (node.op == "conv1d" || node.op == "linear") {
      const sdk::Shape& weight = program.variables.at(node.variables.at(0)).shape;
      each += 3 * static_cast<double>(sdk::element_count(std::span(weight).subspan(1)));
    }
    if (node.op == "conv1d") tiles = std::max(tiles, divide_up(shape.back(), 8));
    work += each * static_cast<double>(sdk::element_count(shape) * blocks * lanes);
  }
  const auto most = static_cast<double>(std::min<Index>(budget.most, blocks * tiles));
  return static_cast<Index>(std::clamp(work / budget.work_for_each, 1.0, most));
}

}  // namespace

Plan::Plan(const sdk::Program& program, Index max_samples, ThreadBudget budget)
    : optimizer(sdk::read_optimizer(program.optimizer)),
      lanes(kernels::lanes()),
      max_blocks(divide_up(max_samples, lanes)),
      threads(threads_for(program, max_blocks, lanes, budget)),
      variables(program, std::ssize(optimizer.slots), arena, lanes, threads) {
  for (Buffer<float>* buffer : {&scratch.input, &scratch.input_gradient, &scratch.output_gradient,
                                &scratch.weight_gradient}) {
    *buffer = arena.reserve<float>(Use::workspace, 0, threads);
  }
  for (Buffer<float>& buffer : activation_gradients) {
    buffer = arena.reserve<float>(Use::activations, 0);
  }
}

Index Plan::tile_size(Index extent, Index vectors, Index multiple) const {
  const Index in_cache = kTileBytes / (vectors * lanes * Index{sizeof(float)});
  const Index for_threads = threads / std::gcd(threads, max_blocks);
  const Index tiles = round_up(divide_up(extent, std::max(in_cache, 4 * multiple)), for_threads);
  return std::min(extent, round_up(divide_up(extent, tiles), multiple));
}

}  // namespace trainhost::cpu
