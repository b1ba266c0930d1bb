#include "train/bit_search.hpp"

#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "model/quantization_steps.hpp"

namespace trainhost {
namespace {

// Halving the width of one layer, and of those that share its weight.
struct Move {
  const sdk::Node* layer;
  int64_t bits;
  double cost;  // the loss that it adds, for each bit saved
};

// For each weight, the first convolution or linear layer that has it.
std::vector<const sdk::Node*> distinct_products(const sdk::Program& program) {
  std::set<int32_t> seen;
  std::vector<const sdk::Node*> layers;
  for (const sdk::Node& node : program.nodes) {
    if (is_product(node) && seen.insert(node.variables[0]).second) layers.push_back(&node);
  }
  return layers;
}

void round_layer(const Network& network, const SoleUsers& users, const sdk::Node& layer,
                 int64_t bits, Weights& weights) {
  round_to_steps(weights[layer.variables[0]], weight_steps(network, users, layer, bits),
                 sdk::highest_weight_level(bits));
}

std::vector<Move> ranked_moves(const Network& network, const Scheme& scheme, double float_loss,
                               const std::function<Scores(const Weights&)>& score) {
  const SoleUsers users = sole_users(network.program);
  std::vector<Move> moves;
  for (const sdk::Node* each : distinct_products(network.program)) {
    const sdk::Node& layer = *each;
    double loss_before = float_loss;
    double cost = 0;
    for (int64_t bits = scheme.weight_bits.at(layer.name) / 2; bits >= 2; bits /= 2) {
      Weights weights = network.weights;
      round_layer(network, users, layer, bits, weights);
      const double loss = score(weights)["loss"];
      const auto saved = static_cast<double>(bits * std::ssize(network.variable(layer, 0)));
      // A move costs at least as much as the layer's earlier one, which must come first. A loss
      // that falls has still moved.
      cost = std::isfinite(loss) ? std::max(cost, std::abs(loss - loss_before) / saved)
                                 : std::numeric_limits<double>::infinity();
      moves.push_back({&layer, bits, cost});
      loss_before = loss;
    }
  }
  std::ranges::stable_sort(moves, {}, &Move::cost);
  return moves;
}

}  // namespace

bool searches_bits(const QuantizationSettings& config) {
  return config.auto_quantization.value_or(true) && config.weight_bits > kLeastAverageBits;
}

bool is_tolerated(const QuantizationSettings& config, const Scores& in_float,
                  const Scores& quantized) {
  const Task& task = config.task;
  const double tolerance = task.predicts_labels() ? config.tolerance_classification
                           : task.regresses()     ? config.tolerance_regression
                           : task.forecasts()     ? config.tolerance_forecasting
                                                  : config.tolerance_anomaly;
  const std::string_view metric = task.tolerated_metric;
  const double harm = (higher_is_better(metric) ? 1 : -1) * (in_float[metric] - quantized[metric]);
  return harm <= tolerance * std::abs(in_float[metric]);
}

double average_bits(const sdk::Program& program, const Scheme& scheme) {
  int64_t bits = 0;
  int64_t weights = 0;
  for (const sdk::Node* node : distinct_products(program)) {
    const int64_t count = sdk::element_count(program.variables[node->variables[0]].shape);
    bits += count * scheme.weight_bits.at(node->name);
    weights += count;
  }
  return static_cast<double>(bits) / static_cast<double>(weights);
}

Scheme search_bits(const Network& network, Scheme scheme, const QuantizationSettings& config,
                   const std::function<bool(const Scheme&)>& fits,
                   const std::function<Scores(const Weights&)>& score) {
  const Scores in_float = score(network.weights);
  std::vector<Scheme> schemes{scheme};  // each narrower than the one before
  for (const Move& move : ranked_moves(network, scheme, in_float["loss"], score)) {
    const int64_t before = scheme.weight_bits.at(move.layer->name);
    for (const sdk::Node& layer : network.program.nodes) {
      if (is_product(layer) && layer.variables[0] == move.layer->variables[0])
        scheme.weight_bits[layer.name] = move.bits;
    }
    if (before == 2 * move.bits && average_bits(network.program, scheme) >= kLeastAverageBits) {
      schemes.push_back(scheme);
    } else {
      scheme = schemes.back();
    }
  }
  const SoleUsers users = sole_users(network.program);
  size_t good = 0;
  for (size_t bad = config.auto_quantization ? schemes.size() : 0; bad > good + 1;) {
    const size_t middle = (good + bad) / 2;
    Weights weights = network.weights;
    for (const sdk::Node* layer : distinct_products(network.program))
      round_layer(network, users, *layer, schemes[middle].weight_bits.at(layer->name), weights);
    (is_tolerated(config, in_float, score(weights)) ? good : bad) = middle;
  }
  if (fits(schemes[good])) return schemes[good];
  const auto fitting = std::ranges::partition_point(
      std::span(schemes).subspan(good + 1), [&](const Scheme& each) { return !fits(each); });
  if (fitting != std::span(schemes).subspan(good + 1).end()) return *fitting;
  // The pre-flight has found that this fits.
  for (auto& [layer, bits] : scheme.weight_bits) bits = kLeastAverageBits;
  return scheme;
}

}  // namespace trainhost
