#include "train/fitted_layers.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <numeric>

#include "base/failure.hpp"
#include "data/folds.hpp"
#include "train/random_kernels.hpp"

namespace trainhost {
namespace {

struct LayerFit {
  Network& network;
  const sdk::Node& node;
  std::span<const float> inputs;  // [sample][element]
  std::optional<int64_t> threads;

  size_t elements() const { return sdk::element_count(network.program.input_of(node).shape); }
  std::vector<float>& variable(size_t position) const {
    return network.weights[node.variables[position]];
  }
  std::vector<float> sorted(size_t element) const {
    std::vector<float> values;
    for (size_t at = element; at < inputs.size(); at += elements()) values.push_back(inputs[at]);
    std::ranges::sort(values);
    return values;
  }
};

float quantile_of(std::span<const float> sorted, double level) {
  return sorted[std::llround(level * static_cast<double>(sorted.size() - 1))];
}

std::vector<float> distinct(std::vector<float> sorted) {
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return sorted;
}

void fit_kernels(const LayerFit& fit) {
  draw_kernels(fit.network, fit.node, fit.inputs,
               static_cast<uint64_t>(fit.node.variables[0]) << 16U, fit.threads);
}

// Where the quartiles are equal, half the range stands in for their distance.
void fit_robust_scale(const LayerFit& fit) {
  for (size_t i = 0; i < fit.elements(); ++i) {
    const std::vector<float> values = fit.sorted(i);
    const float range = values.back() - values.front();
    float spread = quantile_of(values, 0.75) - quantile_of(values, 0.25);
    if (spread <= 1e-4F * range) spread = range / 2;
    fit.variable(0)[i] = quantile_of(values, 0.5);
    fit.variable(1)[i] = spread > 1e-20F ? 1 / spread : 0;
  }
}

void fit_richest_inputs(const LayerFit& fit) {
  std::vector<size_t> counts(fit.elements());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = distinct(fit.sorted(i)).size();
  std::vector<size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return counts[i]; });
  order.resize(fit.variable(0).size());
  std::ranges::sort(order);
  std::ranges::transform(order, fit.variable(0).begin(),
                         [](size_t i) { return static_cast<float>(i); });
}

// The bins hold equal numbers of samples, but a value that is common, such as a 0, counts for no
// more than one bin. Bins that are left over are empty.
void fit_piecewise_linear(const LayerFit& fit) {
  const size_t bins = fit.variable(0).size() / fit.elements();
  if (bins == 0) return;
  for (size_t i = 0; i < fit.elements(); ++i) {
    std::vector<float> values = fit.sorted(i);
    for (size_t before = 0; before != values.size();) {
      before = values.size();
      const size_t most = 1 + (before / bins);
      std::vector<float> fewer;
      for (const float value : values) {
        if (fewer.size() < most || fewer[fewer.size() - most] != value) fewer.push_back(value);
      }
      values = std::move(fewer);
    }
    std::vector<float> edges;
    for (size_t bin = 0; bin <= bins; ++bin)
      edges.push_back(quantile_of(values, static_cast<double>(bin) / static_cast<double>(bins)));
    edges = distinct(std::move(edges));
    for (size_t bin = 0; bin < bins; ++bin) {
      const bool is_used = bin + 1 < edges.size();
      fit.variable(0)[(i * bins) + bin] = is_used ? edges[bin] : 0;
      fit.variable(1)[(i * bins) + bin] =
          is_used ? 1 / std::max(edges[bin + 1] - edges[bin], 1e-4F) : 0;
    }
  }
}

void fit_fourier(const LayerFit& fit) {
  const int64_t length = fit.network.program.input_of(fit.node).shape.back();
  std::vector<float>& basis = fit.variable(0);
  const int64_t bins = std::ssize(basis) / length / 2;
  const double turn = 2 * std::numbers::pi / static_cast<double>(length);
  for (int64_t t = 0; t < length; ++t) {
    const double window =
        fit.node.integer("hann") != 0 ? 1 - std::cos(turn * (static_cast<double>(t) + 0.5)) : 1;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const std::complex<double> wave =
          std::polar(window / std::sqrt(length), turn * static_cast<double>(t * bin));
      basis[(2 * bins * t) + bin] = static_cast<float>(wave.real());
      basis[(2 * bins * t) + bins + bin] = static_cast<float>(wave.imag());
    }
  }
}

struct LayerFitter {
  void (*fit)(const LayerFit&);
  size_t samples;  // that it looks at
};

const std::map<std::string, LayerFitter>& layer_fitters() {
  static const std::map<std::string, LayerFitter> fitters{
      {"fourier", {fit_fourier, 0}},
      {"piecewise_linear", {fit_piecewise_linear, 16384}},
      {"pooled_kernels", {fit_kernels, 1024}},
      {"richest_inputs", {fit_richest_inputs, 2048}},
      {"robust_scale", {fit_robust_scale, 8192}}};
  return fitters;
}

}  // namespace

bool has_fitted_layers(const sdk::Program& program) {
  return std::ranges::any_of(
      program.nodes, [](const sdk::Node& node) { return layer_fitters().contains(node.op); });
}

std::vector<float> sample_inputs(const Workbench& bench, const Network& network,
                                 const sdk::Node& node, const Dataset& dataset) {
  constexpr size_t kMostNumbers = size_t{1} << 23U;
  const size_t room = 1 + (kMostNumbers / sdk::element_count(network.program.input_of(node).shape));
  const std::span<const Window> all = dataset.original_training();
  std::vector<Window> windows;
  for (const size_t i :
       spread_choice(all.size(), std::min(layer_fitters().at(node.op).samples, room)))
    windows.push_back(all[i]);
  if (windows.empty()) return {};
  std::vector<float> inputs = values_at(bench, network, node.inputs[0], dataset, windows);
  if (!std::ranges::all_of(inputs, [](float value) { return std::isfinite(value); }))
    fail(ExitCode::diverged, "layer {} gets NaN or infinite inputs; check the layers before it",
         node.name);
  return inputs;
}

void fit_layers(const Workbench& bench, Network& network, const Dataset& dataset,
                std::optional<int64_t> threads) {
  for (const sdk::Node& node : network.program.nodes) {
    if (const auto found = layer_fitters().find(node.op); found != layer_fitters().end())
      found->second.fit({network, node, sample_inputs(bench, network, node, dataset), threads});
  }
}

}  // namespace trainhost
