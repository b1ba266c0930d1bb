#include "train/batch_statistics.hpp"

#include <algorithm>
#include <set>

#include "base/random.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMeasuredSamples = 1024;

// A channel's moments over several batches.
struct PooledMoments {
  double count = 0;
  double mean = 0;
  double squares = 0;  // of the distances from the mean

  void add(double values, double own_mean, double unbiased_variance) {
    const double gap = own_mean - mean;
    squares += (unbiased_variance * (values - 1)) + (gap * gap * count * values / (count + values));
    count += values;
    mean += gap * values / count;
  }
};

}  // namespace

BatchStatistics::BatchStatistics(const TrainingSettings& config, const Dataset& dataset,
                                 const Model& model, int64_t batch)
    : model_(model), batch_(batch) {
  if (config.batch_statistics != "measured") return;
  const sdk::Program& program = model.program;
  std::set<const sdk::Variable*> measured;
  for (const sdk::Node& node : program.nodes) {
    const bool is_norm = node.op == "batch_norm";
    if ((!is_norm && node.op != "batch_mean") || node.real("momentum") == 0) continue;
    const sdk::Variable* mean = &program.variables[node.variables.at(is_norm ? 2 : 0)];
    const sdk::Variable* variance = is_norm ? &program.variables[node.variables.at(3)] : nullptr;
    if (model.groups[mean->group].frozen_statistics) continue;
    if (measured.contains(mean)) {
      const auto earlier = std::ranges::find(layers_, mean, &Layer::mean);
      if (earlier != layers_.end())
        earlier->momentum += (1 - earlier->momentum) * node.real("momentum");
      continue;
    }
    const sdk::Shape& shape = program.input_of(node).shape;
    const int64_t values = sdk::element_count(shape) / shape[0];
    layers_.push_back({mean, variance, node.real("momentum"), static_cast<double>(values)});
    measured.insert({mean, variance});
  }
  if (layers_.empty()) return;
  for (const sdk::Variable& variable : program.variables) {
    if (!variable.is_parameter && !measured.contains(&variable))
      other_buffers_.push_back(&variable);
  }
  // Each batch mixes the classes as training's do, whatever order the epochs have.
  windows_ = epoch_order(dataset.training, config, 0);
  Random(config.seed, Random::Purpose::validation, 1).shuffle(std::span(windows_));
  const int64_t whole_batches = (kMeasuredSamples + batch - 1) / batch;
  windows_.resize(std::min<int64_t>(std::ssize(windows_), whole_batches * batch));
  windows_.shrink_to_fit();
}

void BatchStatistics::measure(Executable& executable, BatchBuffer& buffer) const {
  if (layers_.empty()) return;
  Weights others(other_buffers_.size());
  for (size_t i = 0; i < others.size(); ++i)
    executable.read_state(other_buffers_[i]->name, other_buffers_[i]->shape, others[i]);
  std::vector<ParameterGroup> frozen = model_.groups;
  for (ParameterGroup& group : frozen) group.frozen = true;
  const std::vector<ThGroup> groups = step_groups(frozen, 0, 0);
  auto step = sdk::blank_record<ThStep>();
  step.groups = sdk::array_of(groups);

  std::vector<std::vector<PooledMoments>> pooled(layers_.size());
  std::vector<float> means;
  std::vector<float> variances;
  const auto write = [&](const Layer& layer) {
    executable.write_state(layer.mean->name, layer.mean->shape, means);
    if (layer.variance != nullptr)
      executable.write_state(layer.variance->name, layer.variance->shape, variances);
  };
  // The batches have even sizes, since a short batch would normalise by poor statistics of its own.
  const int64_t samples = std::ssize(windows_);
  int64_t batches = (samples + batch_ - 1) / batch_;
  int64_t used = samples;
  if (needs_two_samples(model_.program) && samples < 2 * batches) used = 2 * --batches;
  for (; step.update < batches; ++step.update) {
    const int64_t first = step.update * used / batches;
    const int64_t count = ((step.update + 1) * used / batches) - first;
    // From zeros, a pass leaves the batch's statistics times the momentum.
    for (const Layer& layer : layers_) {
      means = variances = std::vector<float>(sdk::element_count(layer.mean->shape));
      write(layer);
    }
    executable.forward_backward(buffer.gather(std::span(windows_).subspan(first, count)), step);
    executable.next_result(true);
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      executable.read_state(layer.mean->name, layer.mean->shape, means);
      variances.assign(means.size(), 0);
      if (layer.variance != nullptr)
        executable.read_state(layer.variance->name, layer.variance->shape, variances);
      pooled[i].resize(means.size());
      for (size_t channel = 0; channel < means.size(); ++channel) {
        pooled[i][channel].add(static_cast<double>(count) * layer.values_in_sample,
                               means[channel] / layer.momentum,
                               variances[channel] / layer.momentum);
      }
    }
  }
  for (size_t i = 0; i < layers_.size(); ++i) {
    means.clear();
    variances.clear();
    for (const PooledMoments& channel : pooled[i]) {
      means.push_back(static_cast<float>(channel.mean));
      variances.push_back(static_cast<float>(channel.squares / std::max(channel.count - 1, 1.0)));
    }
    write(layers_[i]);
  }
  for (size_t i = 0; i < others.size(); ++i)
    executable.write_state(other_buffers_[i]->name, other_buffers_[i]->shape, others[i]);
}

}  // namespace trainhost
