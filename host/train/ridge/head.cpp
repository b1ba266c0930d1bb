#include "train/ridge/head.hpp"

#include <trainhost/sdk/costs.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "train/fitted_layers.hpp"
#include "train/random_kernels.hpp"
#include "train/ridge/logits.hpp"
#include "train/ridge/pruning.hpp"
#include "train/ridge/ridge.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMostUnknowns = 4096;  // of a system that is solved without being asked for
constexpr int64_t kMostAskedUnknowns = 16384;
constexpr int64_t kMostNumbers = int64_t{1} << 27U;

[[noreturn]] void reject_network(const Settings& config) {
  config.reject(
      "training.optimizer",
      "ridge needs a model that ends in `linear`, or in a forecast's `linear` within revin; "
      "write adamw");
}

struct Head {
  Head(const Settings& config, const sdk::Program& program) {
    const auto nodes = std::views::reverse(program.nodes);
    const auto last = std::ranges::find(nodes, "linear", &sdk::Node::op);
    if (last == nodes.end()) reject_network(config);
    node = &*last;
    features = program.input_of(*node).shape.back();
    outputs = program.output_of(*node).shape.back();
    rows = sdk::element_count(program.input_of(*node).shape) / features;
    is_output = node->outputs[0] == program.outputs[0];
    if (rows * outputs != sdk::element_count(program.values[program.outputs[0]].shape) ||
        (!is_output && !config.task.predicts_values()))
      reject_network(config);
  }

  bool has_bias() const { return node->integer("bias") != 0; }
  // Where a row's output is among a sample's answers, which for a forecast are [step][channel].
  int64_t place_of(int64_t row, int64_t output) const { return (output * rows) + row; }

  const sdk::Node* node = nullptr;
  int64_t features = 0;
  int64_t outputs = 0;
  int64_t rows = 0;  // of features, in a sample
  bool is_output = false;
};

class HeadFitter {
 public:
  HeadFitter(const Workbench& bench, const ModelSettings& config, Network& network,
             const Dataset& dataset, const Folds& folds)
      : bench_(bench),
        config_(config),
        network_(network),
        dataset_(dataset),
        folds_(folds),
        head_(config, network.program) {
    problem_.threads = config.num_threads;
    choose_rows();
  }

  HeadFit fit() {
    if (config_.kernel_draws > 1) prune_kernels();
    problem_.x = features_of(network_, windows_);
    fill_targets(windows_, problem_.y);
    const Standardizer standardizer = standardize(problem_);
    if (!head_.is_output) measure_wrapping();
    bench_.heartbeat();
    RidgeFit fit = fit_ridge(problem_);
    std::vector<float> held_out = held_outputs(fit.held_out);
    if (dataset_.task.predicts_labels()) make_logits(config_, dataset_, folds_, fit, held_out);
    for (int64_t k = 0; k < head_.outputs; ++k) {
      for (int64_t j = 0; j < head_.features; ++j) {
        const double weight = fit.weights[k][j] * standardizer.factors[j];
        variable(0)[(k * head_.features) + j] = static_cast<float>(weight);
        fit.bias[k] -= weight * standardizer.means[j];
      }
      if (head_.has_bias()) variable(1)[k] = static_cast<float>(fit.bias[k]);
    }
    return {problem_.fitted_rows / head_.rows, fit.penalty, std::move(held_out)};
  }

 private:
  struct Standardizer {
    std::vector<float> means;
    std::vector<float> factors;
  };

  std::vector<float>& variable(size_t position) {
    return network_.weights[head_.node->variables[position]];
  }

  // The fitted samples, and then any that are only held out.
  void choose_rows() {
    const size_t all = dataset_.training.size();
    std::vector<int64_t> places(all, -1);
    std::vector<RidgeProblem::Row> rows;
    for (const size_t row :
         spread_choice(all, head_samples(config_, network_.program, static_cast<int64_t>(all)))) {
      places[row] = std::ssize(windows_);
      windows_.push_back(dataset_.training[row]);
      uint32_t trained_by = 0;
      for (int64_t fold = 0; fold < folds_.count; ++fold)
        trained_by |= (folds_.trains_on(fold, row) ? 1U : 0U) << static_cast<unsigned>(fold);
      rows.push_back({trained_by});
    }
    problem_.fitted_rows = std::ssize(windows_) * head_.rows;
    for (const Folds::Held& held : folds_.held) {
      held_places_.push_back(held.row >= 0 && places[held.row] >= 0 ? places[held.row]
                                                                    : std::ssize(windows_));
      if (held_places_.back() == std::ssize(windows_)) {
        windows_.push_back(held.window);
        rows.emplace_back();
      }
      rows[held_places_.back()].held_by = held.fold;
    }
    for (const RidgeProblem::Row& row : rows)
      problem_.rows.insert(problem_.rows.end(), head_.rows, row);
    for (int64_t slot = 0; slot < std::ssize(held_places_) * head_.rows; ++slot)
      problem_.rows[row_in(slot)].slot = slot;
    problem_.folds = folds_.count;
    problem_.may_leave_one_out =
        folds_.kind == Folds::Kind::samples && std::ssize(windows_) == problem_.fitted_rows;
    if (head_.has_bias()) problem_.bias_factors.assign(problem_.rows.size(), 1);
  }

  int64_t row_in(int64_t slot) const {
    return (held_places_[slot / head_.rows] * head_.rows) + (slot % head_.rows);
  }

  DenseMatrix<float> features_of(const Network& network, std::span<const Window> windows) const {
    return {std::ssize(windows) * head_.rows, head_.features,
            values_at(bench_, network, head_.node->inputs[0], dataset_, windows)};
  }

  // Labels are 1 or -1.
  void fill_targets(std::span<const Window> windows, DenseMatrix<float>& y) const {
    y = {std::ssize(windows) * head_.rows, head_.outputs};
    for (int64_t i = 0; i < y.rows; ++i) {
      const Window& window = windows[i / head_.rows];
      for (int64_t k = 0; k < head_.outputs; ++k) {
        const float target = dataset_.task.classifies()
                                 ? static_cast<float>(k == window.label)
                                 : dataset_.targets_of(window)[head_.place_of(i % head_.rows, k)];
        y[i][k] = dataset_.task.predicts_labels() ? (2 * target) - 1 : target;
      }
    }
  }

  // A table's inputs and a forecast's are on one scale already, on which a rare category or a faint
  // frequency counts for little. A feature that hardly varies is not blown up.
  Standardizer standardize(RidgeProblem& problem) const {
    const int64_t count = problem.x.columns;
    std::vector<double> sums(count);
    std::vector<double> squares(count);
    for (int64_t i = 0; i < problem.fitted_rows; ++i) {
      const std::span<const float> x = problem.x[i];
      for (int64_t j = 0; j < count; ++j) {
        sums[j] += x[j];
        squares[j] += double{x[j]} * x[j];
      }
    }
    const auto rows = static_cast<double>(problem.fitted_rows);
    Standardizer own{std::vector<float>(count), std::vector<float>(count, 1)};
    std::vector<double> deviations(count);
    for (int64_t j = 0; j < count; ++j) {
      if (head_.has_bias()) own.means[j] = static_cast<float>(sums[j] / rows);
      deviations[j] = std::sqrt(std::max((squares[j] / rows) - std::pow(sums[j] / rows, 2), 0.0));
    }
    const double least = 1e-12 + (0.02 * std::reduce(deviations.begin(), deviations.end()) /
                                  static_cast<double>(count));
    const bool scales = dataset_.sample_shape.size() > 1 && !dataset_.task.forecasts();
    for (int64_t j = 0; scales && j < count; ++j)
      own.factors[j] = static_cast<float>(1 / (deviations[j] + least));
    for (int64_t i = 0; i < problem.x.rows; ++i) {
      const std::span<float> x = problem.x[i];
      for (int64_t j = 0; j < count; ++j) x[j] = (x[j] - own.means[j]) * own.factors[j];
    }
    return own;
  }

  // What follows the layer multiplies each row's outputs by a factor, and adds terms. Both show in
  // the network's outputs where the layer gives only a bias.
  void measure_wrapping() {
    Network probe = network_;
    sdk::Node& node = probe.program.nodes[head_.node - network_.program.nodes.data()];
    std::ranges::fill(probe.weights[node.variables[0]], 0.0F);
    if (!head_.has_bias()) {
      node.attributes["bias"] = std::vector<int64_t>{1};
      node.variables.push_back(static_cast<int32_t>(probe.weights.size()));
      probe.program.variables.push_back({node.name + ".bias", {head_.outputs}});
      probe.weights.emplace_back();
    }
    const auto at_a_time = static_cast<size_t>(1 + (kProbedNumbers / (head_.rows * head_.outputs)));
    for (size_t first = 0; first < windows_.size(); first += at_a_time) {
      unwrap(probe, probe.weights[node.variables[1]],
             std::span(windows_).subspan(first, std::min(at_a_time, windows_.size() - first)),
             static_cast<int64_t>(first) * head_.rows);
    }
  }

  void unwrap(Network& probe, std::vector<float>& bias, std::span<const Window> windows,
              int64_t first_row) {
    bias.assign(head_.outputs, 0);
    const std::vector<float> terms = outputs_of(bench_, probe, dataset_, windows);
    for (int64_t k = 0; k < head_.outputs; ++k)
      bias[k] = static_cast<float>(kProbe * (1 + (k % 3)));
    const std::vector<float> probed = outputs_of(bench_, probe, dataset_, windows);
    for (int64_t i = 0; i < std::ssize(windows) * head_.rows; ++i) {
      const auto factor_at = [&](int64_t k) {
        return (probed[place_in_all(i, k)] - terms[place_in_all(i, k)]) / bias[k];
      };
      const float factor = factor_at(0);
      for (int64_t k = 0; k < head_.outputs; ++k) {
        const float term = terms[place_in_all(i, k)];
        if (std::abs(factor_at(k) - factor) > (1e-3 * std::abs(factor)) + (1e-6 * std::abs(term)))
          reject_network(config_);
        problem_.y[first_row + i][k] -= term;
      }
      for (float& x : problem_.x[first_row + i]) x *= factor;
      if (head_.has_bias()) problem_.bias_factors[first_row + i] = factor;
    }
  }

  // Among the outputs for several windows.
  int64_t place_in_all(int64_t row, int64_t output) const {
    return (row / head_.rows * head_.rows * head_.outputs) +
           head_.place_of(row % head_.rows, output);
  }

  std::vector<float> held_outputs(const DenseMatrix<float>& answers) const {
    std::vector<float> outputs(answers.values.size());
    // These differ from the problem's by the terms that follow the layer.
    DenseMatrix<float> targets;
    fill_targets(folds_.held_windows(kWhole), targets);
    for (int64_t slot = 0; slot < answers.rows; ++slot) {
      for (int64_t k = 0; k < head_.outputs; ++k)
        outputs[place_in_all(slot, k)] =
            answers[slot][k] + (targets[slot][k] - problem_.y[row_in(slot)][k]);
    }
    return outputs;
  }

  // Each further draw competes with the kernels that are kept so far.
  void prune_kernels() {
    const auto& nodes = network_.program.nodes;
    const auto bank = std::ranges::find(nodes, head_.node->inputs, &sdk::Node::outputs);
    if (bank == nodes.end() || !is_kernel_bank(*bank) || bank->text("pooling") == "winner" ||
        !head_.is_output)
      config_.reject(
          "training.kernel_draws",
          "this needs random_kernels that do not compete, just before the last layer; write 1");
    const std::vector<float> inputs = sample_inputs(bench_, network_, *bank, dataset_);
    const auto fitted = std::span(windows_).first(problem_.fitted_rows);
    DenseMatrix<float> kept = features_of(network_, fitted);
    RidgeProblem both;
    both.x = {kept.rows, 2 * kept.columns};
    both.bias_factors.assign(kept.rows, 1);
    both.rows.resize(kept.rows);
    both.fitted_rows = kept.rows;
    both.threads = problem_.threads;
    fill_targets(fitted, both.y);
    for (int64_t draw = 1; draw < config_.kernel_draws; ++draw) {
      Network rivals = network_;
      draw_kernels(rivals, *bank, inputs, (static_cast<uint64_t>(bank->variables[0]) << 16U) + draw,
                   problem_.threads);
      const DenseMatrix<float> fresh = features_of(rivals, fitted);
      for (int64_t i = 0; i < kept.rows; ++i)
        std::ranges::copy(fresh[i], std::ranges::copy(kept[i], both.x[i].begin()).out);
      standardize(both);
      keep_best_kernels(*bank, fit_ridge(both).weights, {rivals, fresh}, network_, kept);
    }
  }

  static constexpr int64_t kProbedNumbers = int64_t{1} << 21U;
  static constexpr int64_t kProbe = 16;  // large enough to stand out from the terms' rounding

  const Workbench& bench_;
  const ModelSettings& config_;
  Network& network_;
  const Dataset& dataset_;
  const Folds& folds_;
  Head head_;
  std::vector<Window> windows_;
  std::vector<int64_t> held_places_;  // among those, for each held sample
  RidgeProblem problem_;
};

}  // namespace

HeadFit fit_head(const Workbench& bench, const ModelSettings& config, Network& network,
                 const Dataset& dataset, const Folds& folds) {
  return HeadFitter(bench, config, network, dataset, folds).fit();
}

int64_t head_samples(const ModelSettings& config, const sdk::Program& program, int64_t available) {
  const Head head(config, program);
  int64_t usual = kMostNumbers / (head.rows * (head.features + head.outputs));
  if (head.features > kMostUnknowns) usual = std::min(usual, kMostUnknowns / head.rows);
  const int64_t samples =
      std::min(available, config.ridge_samples.value_or(std::max<int64_t>(usual, 2)));
  if (std::min(samples * head.rows, head.features) > kMostAskedUnknowns) {
    config.reject(
        "training.ridge_samples",
        fmt::format("with {} features, ridge takes {} samples at most; lower this, or model.width",
                    head.features, kMostAskedUnknowns / head.rows));
  }
  return samples;
}

double head_seconds(const ModelSettings& config, const sdk::Program& program, int64_t samples,
                    const Folds& folds) {
  constexpr double kMultiplyAdd = 0.03e-9;
  constexpr double kElement = 1e-9;
  const Head head(config, program);
  double of_sample =
      (kMultiplyAdd * sdk::multiply_adds(program)) + (kElement * sdk::output_elements(program));
  for (const sdk::Node& node : program.nodes) {
    if (!is_kernel_bank(node)) continue;
    const sdk::Shape& input = program.input_of(node).shape;
    // Most kernels read few of the channels, and each feature takes a few operations a step.
    const double read =
        node.text("pooling") == "match" ? 1 : std::min(1.0, 3.0 / static_cast<double>(input[0]));
    of_sample += kMultiplyAdd * ((read * bank_multiply_adds(program, node) / 2) +
                                 static_cast<double>(program.output_of(node).shape[0] * input[1]));
  }
  const auto rows = static_cast<double>(samples * head.rows);
  const auto held = static_cast<double>(folds.held.size());
  const auto features = static_cast<double>(head.features);
  const auto outputs = static_cast<double>(head.outputs);
  const auto draws = static_cast<double>(config.kernel_draws);
  return (of_sample * ((draws * static_cast<double>(samples)) + held) * (head.is_output ? 1 : 3)) +
         ridge_seconds(rows, features, outputs, static_cast<double>(folds.count)) +
         ((draws - 1) * ridge_seconds(rows, 2 * features, outputs, 0) / 2);
}

}  // namespace trainhost
