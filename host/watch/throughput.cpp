#include "watch/throughput.hpp"

#include <algorithm>

#include "check/layers.hpp"

namespace trainhost {
namespace {

// A layer's products run forward, again for its weights' gradients, and again for its input's.
double training_flops(const Model& model) {
  const sdk::Program& program = model.program;
  const std::vector<LayerReview> layers =
      review_layers(program, std::vector<std::string>(program.nodes.size(), "fp32"), 0);
  std::vector<bool> has_gradient(program.values.size());
  double flops = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const sdk::Node& node = program.nodes[i];
    const bool learns = std::ranges::any_of(
        node.variables, [&](int32_t index) { return model.learns(program.variables[index]); });
    const bool passes_back = std::ranges::any_of(
        node.inputs, [&](int32_t value) -> bool { return has_gradient[value]; });
    for (const int32_t output : node.outputs) has_gradient[output] = learns || passes_back;
    flops += 2 * layers[i].multiply_adds * (1 + (learns ? 1 : 0) + (passes_back ? 1 : 0));
  }
  return flops;
}

}  // namespace

Throughput::Throughput(const Job& job)
    : device_(job.device),
      sample_megabytes_(
          static_cast<double>(sdk::element_count(job.dataset.sample_shape) * sizeof(float)) / 1e6),
      sample_flops_(training_flops(job.model)) {}

void Throughput::add_to(Json& json, const Work& work, std::optional<uint64_t> peak_bytes) {
  if (peak_bytes) {
    peak_bytes_ = *peak_bytes;
  } else if (Clock::now() >= next_measure_) {  // which takes longer than many an epoch
    if (const auto usage = device_.memory_usage()) peak_bytes_ = usage->peak_bytes;
    next_measure_ = seconds_from_now(1);
  }
  const auto rate = [](double amount, double seconds) {
    return seconds > 0 ? Json(amount / seconds) : Json();
  };
  const auto add_rates = [&](const std::string& scope, int64_t batches, int64_t samples,
                             double seconds) {
    const std::string start = "performance.throughput." + scope;
    json[start + ".batches_per_sec"] = rate(static_cast<double>(batches), seconds);
    json[start + ".samples_per_sec"] = rate(static_cast<double>(samples), seconds);
    json[start + ".mb_per_sec"] = rate(static_cast<double>(samples) * sample_megabytes_, seconds);
  };
  add_rates("device", work.batches, work.samples, work.seconds);
  add_rates("global", work.all_batches, work.all_samples, work.mean_seconds);
  json["performance.flops_per_sec"] =
      rate(static_cast<double>(work.samples) * sample_flops_, work.seconds);
  json["performance.data_wait_share"] = rate(work.wait_seconds, work.seconds);
  json["performance.peak_memory_bytes"] = peak_bytes_;
}

}  // namespace trainhost
