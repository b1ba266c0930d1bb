#include "commands/check/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace trainhost {
namespace {

// Below about this much arithmetic in a step, a GPU spends its time launching kernels.
constexpr double kFlopsForAGpu = 1e9;
constexpr double kLargestHalf = 65504;

class Findings {
 public:
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    lines.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  std::vector<std::string> lines;
};

double multiply_adds(const Review& review) {
  double total = 0;
  for (const LayerReview& layer : review.layers) total += layer.multiply_adds;
  return total;
}

double step_flops(const Setup& setup, const Review& review) {
  return training_flops(setup.model) * static_cast<double>(review.batch);
}

void summary(const Setup& setup, const Review& review, Findings& out) {
  out.add("Data: {} training, {} validation and {} test samples of {}, for {}.",
          setup.dataset.training.size(), setup.dataset.validation.size(), setup.dataset.test.size(),
          sdk::describe(setup.dataset.sample_shape), setup.dataset.describe_answers());
  out.add("Model: {}, with {} parameters. An epoch is {} batches of {}, at {:.3g} GFLOP each.",
          setup.model_name, format_count(setup.model.program.parameter_count()), review.batches,
          review.batch, step_flops(setup, review) / 1e9);
  out.add("Device: {}{}.", review.device,
          review.assumed ? ". It is assumed, so all that follows is an estimate and nothing was run"
                         : "");
  if (setup.config.num_gpus > 1) {
    out.add(
        "Ranks: this review is of one process with the whole batch; each of the {} ranks will hold "
        "the model and a share of the batch.",
        setup.config.num_gpus);
  }
  out.add("Precision: {}{}{}.", review.policy.precision,
          review.policy.loss_scaling ? ", with loss scaling" : "",
          review.policy.reason.empty() ? "" : ", because " + review.policy.reason);
  if (!review.memory) {
    out.add("Memory: unknown, since this plugin has no pre-flight.");
    return;
  }
  if (!review.memory->backend.empty()) out.add("Compile backend: {}.", review.memory->backend);
  out.add("Memory: {} of {}. {}", format_bytes(review.memory->total),
          review.memory->describe_budget(),
          review.fits() ? "It fits." : "It does not fit. " + review.remedy);
}

void bottlenecks(const Setup& setup, const Review& review, Findings& out) {
  std::vector<LayerReview> layers = review.layers;
  std::ranges::stable_sort(layers, std::greater(), &LayerReview::multiply_adds);
  for (const LayerReview& layer : std::span(layers).first(std::min<size_t>(layers.size(), 3))) {
    const double share = layer.multiply_adds / multiply_adds(review);
    if (share >= 0.1)
      out.add("Layer {} ({}) is {:.0f}% of the arithmetic.", layer.name, layer.op, 100 * share);
  }
  for (const LayerReview& layer : review.layers) {
    for (const Misalignment& size : layer.misaligned) {
      out.add("Layer {} ({}) has {} {}, and Tensor Cores want a multiple of {} in {}.", layer.name,
              layer.op, size.size, size.what, size.multiple, layer.precision);
    }
  }
  if (review.has_matrix_units && step_flops(setup, review) < kFlopsForAGpu) {
    out.add("A step is so small that launching its kernels will take longer than running them.");
  }
  if (review.memory) {
    const auto& [name, bytes] =
        std::ranges::max(review.memory->parts, {}, [](const auto& part) { return part.second; });
    out.add("The largest part of the memory is {}, at {}.", name, format_bytes(bytes));
  }
}

void opportunities(const Setup& setup, const Review& review, Findings& out) {
  if (review.trial) {
    const TrialRun& fp32 = review.trial->fp32;
    const TrialRun& reduced = review.trial->reduced;
    const std::string how = fp32.backend == "native" && reduced.backend != "native"
                                ? ", with `compile_backend: " + reduced.backend + "`"
                                : "";
    // Where no layer has rounded anything, a difference in time is noise.
    const bool pays = review.trial->gradient_error != 0 &&
                      reduced.step_milliseconds < 0.9 * fp32.step_milliseconds;
    out.add("A step took {:.3g} ms in fp32 ({}) and {:.3g} ms in {} ({}): {}.",
            fp32.step_milliseconds, fp32.backend, reduced.step_milliseconds, review.compared,
            reduced.backend,
            pays ? "`precision: " + review.compared + "` pays here" + how
                 : "fp32 is the one to use here");
  } else if (!review.assumed && !review.compared.empty()) {
    out.add("There was no room in memory to time fp32 against {}.", review.compared);
  }
  if (review.fp32_bytes && review.compared_bytes) {
    const auto [less, more] = std::minmax(*review.fp32_bytes, *review.compared_bytes);
    out.add("{} {} {} against fp32's {}.", review.compared,
            *review.compared_bytes <= *review.fp32_bytes ? "saves" : "adds",
            format_bytes(more - less), format_bytes(*review.fp32_bytes));
  }
  if (review.policy.precision != review.compared) {
    const auto awkward = std::ranges::count_if(
        review.compared_layers, [](const LayerReview& layer) { return !layer.misaligned.empty(); });
    if (awkward > 0)
      out.add("In {}, {} of the layers would have sizes that do not suit Tensor Cores.",
              review.compared, awkward);
  }
  const sdk::CompileOptions asked = setup.requested_options();
  const bool has_chosen =
      !asked.backend.empty() || (asked.effort == TH_COMPILE_BEST && !asked.mode.empty());
  if (review.has_matrix_units && step_flops(setup, review) < kFlopsForAGpu && !has_chosen) {
    out.add(
        "`compile_model: 1` with `compile_mode: reduce-overhead` launches the whole step at once.");
  }
}

void stability_risks(const Setup& /*setup*/, const Review& review, Findings& out) {
  const InputRange& inputs = review.inputs;
  if (inputs.reaches_a_product && inputs.largest > kLargestHalf) {
    out.add(
        "Inputs reach {:.3g} unnormalised, past fp16's largest number; start the model with "
        "batch_norm.",
        inputs.largest);
  }
  if (inputs.reaches_a_product && inputs.worst_offset > 16) {
    out.add(
        "A channel's mean is {:.0f} times its deviation, and bf16 keeps 1 part in 256; start the "
        "model with batch_norm.",
        inputs.worst_offset);
  }
  if (review.batch < 8 && std::ranges::count(review.layers, "batch_norm", &LayerReview::op) > 0) {
    out.add("batch_norm takes its statistics from only {} samples.", review.batch);
  }
  if (!review.trial) return;
  const Trial& trial = *review.trial;
  for (const auto& [name, run] :
       {std::pair{std::string("fp32"), trial.fp32}, {review.compared, trial.reduced}}) {
    if (run.diverged)
      out.add("In {}, the trial diverged at step {}; lower the learning rate, or scale the data.",
              name, run.steps);
  }
  if (std::isfinite(trial.gradient_error)) {
    out.add(
        "The first gradient in {} is {:.2g}% off fp32's{}, and {:.2g}% of it underflows to zero.",
        review.compared, 100 * trial.gradient_error,
        trial.gradient_error > 0.2 ? ", which is a lot" : "", 100 * trial.underflow);
  } else {
    out.add("The first gradient in {} is not finite.", review.compared);
  }
  if (trial.reduced.overflows > 0) {
    out.add("{} of {} steps in {} overflowed and were skipped.", trial.reduced.overflows,
            trial.reduced.steps, review.compared);
  }
}

void hardware(const Setup& setup, const Review& review, Findings& out) {
  out.add("This device computes in: {}.", review.device_precisions);
  if (step_flops(setup, review) < kFlopsForAGpu) {
    out.add("At {:.3g} GFLOP a step, a GPU has little to gain over the CPU's native backend.",
            step_flops(setup, review) / 1e9);
    if (review.fits()) return;
  }
  const uint64_t needed = review.memory ? review.memory->total : 0;
  for (const char* precision : {"bf16", "fp8"}) {
    std::string names;
    for (const AssumedDevice& device : assumed_devices()) {
      if (device.hardware.memory_bytes >= needed &&
          device.hardware.precisions.find(precision) != std::string::npos) {
        names += (names.empty() ? "" : ", ") + device.name;
      }
    }
    out.add("With {} and room for {}: {}.", precision, format_bytes(needed),
            names.empty() ? "no known GPU" : names);
  }
}

void what_to_monitor(const Setup& setup, const Review& review, Findings& out) {
  if (review.policy.loss_scaling) {
    out.add(
        "skipped_steps in metrics.jsonl: a few at the start are normal, and more mean overflow.");
  }
  if (review.policy.precision == review.compared) {
    out.add("The validation scores, against a run with `precision: fp32`.");
  }
  if (setup.config.grad_clip_norm > 0) {
    out.add("gradient_norm in metrics.jsonl: above {:g}, it is being clipped.",
            setup.config.grad_clip_norm);
  } else {
    out.add(
        "gradient_norm in metrics.jsonl: nothing clips it, so a rise comes before a divergence.");
  }
  if (setup.dataset.validation.empty())
    out.add("Overfitting will not show, since there is no validation split.");
  if (review.memory && review.memory->budget > 0 &&
      review.memory->total > review.memory->budget / 10 * 7) {
    out.add("memory.peak_bytes in summary.json: the prediction is over 70% of the budget.");
  }
}

}  // namespace

std::vector<Part> write_findings(const Setup& setup, const Review& review) {
  const auto part = [&](const char* key, const char* title, const auto& write) {
    Findings findings;
    write(setup, review, findings);
    return Part{key, title, findings.lines};
  };
  return {part("summary", "Summary", summary),
          part("bottlenecks", "Bottlenecks", bottlenecks),
          part("opportunities", "Opportunities", opportunities),
          part("stability_risks", "Stability risks", stability_risks),
          part("hardware_recommendations", "Hardware recommendations", hardware),
          part("what_to_monitor", "What to monitor", what_to_monitor)};
}

}  // namespace trainhost
