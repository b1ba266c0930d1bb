#include "commands/check/review.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

// The setup's device, or the assumed one as the plugin estimates it.
struct Subject {
  const Setup& setup;
  const std::optional<AssumedDevice>& assumed;

  sdk::PrecisionPolicy resolve(const sdk::PrecisionRequest& request,
                               const sdk::CompileOptions& options) const {
    return assumed ? setup.device.assume(assumed->hardware, setup.model.program, request, options)
                         .precision
                   : setup.device.resolve_precision(setup.model.program, request, options);
  }

  Preflight preflight(const sdk::CompileOptions& options) const {
    return setup.preflight([*this, options](int64_t samples) -> std::optional<ThMemoryEstimate> {
      const sdk::CompileOptions sized = with_samples(options, samples);
      if (!assumed) return setup.estimate_memory(sized);
      return setup.device
          .assume(assumed->hardware, setup.model.program, {options.precision.precision}, sized)
          .memory;
    });
  }

  int64_t alignment_bytes() const {
    return assumed ? assumed->alignment_bytes : setup.device.info().matrix_alignment_bytes;
  }

  std::vector<LayerReview> layers(const sdk::PrecisionPolicy& policy) const {
    const sdk::Program& program = setup.model.program;
    return review_layers(program,
                         setup.device.layer_precisions(program, policy, assumed.has_value()),
                         alignment_bytes());
  }
};

InputRange measure_inputs(const Setup& setup) {
  constexpr size_t kMostWindows = 2000;
  const Dataset& dataset = setup.dataset;
  const int64_t size = sdk::element_count(dataset.sample_shape);
  const int64_t length = dataset.sample_shape.size() == 1 ? 1 : size / dataset.channels;
  InputRange range;
  struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;
  };
  std::vector<Moments> channels(size / length);
  BatchBuffer buffer(dataset, 1);
  for (size_t i = 0; i < dataset.training.size();
       i += 1 + (dataset.training.size() / kMostWindows)) {
    const float* values = buffer.gather({&dataset.training[i], 1}).inputs;
    for (int64_t j = 0; j < size; ++j) {
      Moments& own = channels[j / length];
      const double before = values[j] - own.mean;
      own.mean += before / ++own.count;
      own.squares += before * (values[j] - own.mean);
    }
  }
  for (const Moments& own : channels) {
    if (own.squares == 0) continue;
    range.worst_offset =
        std::max(range.worst_offset, std::abs(own.mean) / std::sqrt(own.squares / own.count));
  }
  // Inputs under per_sample are small, and not in the store.
  if (dataset.normalize != "per_sample") range.largest = dataset.largest_magnitude();
  const std::vector<sdk::Node>& nodes = setup.model.program.nodes;
  range.reaches_a_product = std::ranges::find_if(nodes, [](const sdk::Node& node) {
                              return !node.variables.empty();
                            })->op != "batch_norm";
  return range;
}

sdk::PrecisionPolicy precision_to_compare(const Subject& subject,
                                          const sdk::PrecisionPolicy& configured) {
  const auto is_reduced = [](const sdk::PrecisionPolicy& policy) {
    return policy.precision != "fp32" && policy.precision != "tf32";
  };
  if (is_reduced(configured)) return configured;
  const sdk::CompileOptions uncompiled{
      .effort = TH_COMPILE_NEVER, .backend = "", .mode = "", .precision = {}};
  const sdk::PrecisionPolicy best = subject.resolve({"", true}, uncompiled);
  return is_reduced(best) ? best : subject.resolve({"bf16", false}, uncompiled);
}

}  // namespace

Review review_setup(const Setup& setup, const std::optional<AssumedDevice>& assumed) {
  const Subject subject{setup, assumed};
  Review review;
  review.assumed = assumed.has_value();
  review.device = assumed ? assumed->description
                          : std::string(sdk::field_text(setup.device.info().description));
  review.device_precisions = assumed ? "fp32 " + assumed->hardware.precisions
                                     : std::string(sdk::field_text(setup.device.info().precisions));
  review.has_matrix_units = subject.alignment_bytes() > 0;
  review.inputs = measure_inputs(setup);

  sdk::CompileOptions options = setup.requested_options();
  review.policy = options.precision = subject.resolve(setup.precision_request(), options);
  const Preflight preflight = subject.preflight(options);
  review.batches = std::ssize(setup.choose_batches(preflight, options));
  review.batch = options.usual_samples;
  review.memory = preflight.predict_memory(options.max_samples);
  if (!review.fits()) review.remedy = preflight.remedy(options.max_samples);
  review.layers = subject.layers(review.policy);

  const sdk::PrecisionPolicy compared = precision_to_compare(subject, review.policy);
  if (compared.precision == "fp32") return review;
  review.compared = compared.precision;
  review.compared_layers = subject.layers(compared);
  const auto forecast = [&](const sdk::PrecisionPolicy& policy, int32_t effort) {
    return subject.preflight({effort, 1, "", "", policy}).predict_memory(options.max_samples);
  };
  const std::optional<MemoryPrediction> in_fp32 = forecast({}, TH_COMPILE_IF_FREE);
  // The reduced precision is tried in eager, unless the CPU's own backend would use it.
  std::optional<MemoryPrediction> in_reduced = forecast(compared, TH_COMPILE_IF_FREE);
  const bool is_native =
      !assumed && in_reduced && in_reduced->backend == "native" &&
      std::ranges::count(subject.layers(subject.resolve({compared.precision}, {})),
                         compared.precision, &LayerReview::precision) > 0;
  const int32_t effort = is_native ? TH_COMPILE_IF_FREE : TH_COMPILE_NEVER;
  if (effort == TH_COMPILE_NEVER) in_reduced = forecast(compared, effort);
  if (in_fp32) review.fp32_bytes = in_fp32->total;
  if (in_reduced) review.compared_bytes = in_reduced->total;
  // The trial also holds two copies of the gradient.
  const auto has_room = [&](std::optional<MemoryPrediction> needs) {
    if (needs) needs->total += 2 * sizeof(float) * setup.model.program.parameter_count();
    return !needs || needs->fits();
  };
  if (!assumed && has_room(in_fp32) && has_room(in_reduced))
    review.trial = run_trial(setup, review.batch, compared, effort);
  return review;
}

}  // namespace trainhost
