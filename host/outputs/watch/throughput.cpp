#include "outputs/watch/throughput.hpp"

#include <algorithm>

#include "model/layer_costs.hpp"

namespace trainhost {

Throughput::Throughput(const Device& device, const Model& model)
    : device_(device),
      sample_megabytes_(
          static_cast<double>(
              sdk::element_count(model.program.values[model.program.inputs[0]].shape) *
              sizeof(float)) /
          1e6),
      sample_flops_(training_flops(model)) {}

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
