// The target's pre-flight: whether the model will fit, known before it is trained. Its result is
// `target` of summary.json, and null where there is no target or the check is skipped.
#pragma once

#include "base/json.hpp"
#include "model/model.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/target.hpp"

namespace trainhost {

// All that the exported C depends on, but for the network.
struct Deployment {
  const TargetSettings& target;
  const InferenceSettings& inference;
  const Fitted& fitted;
};

Json review_target(const Deployment& deployment, const Model& model,
                   const QuantizationSettings& config);
// Updates the review with the sizes of the quantized network as it has turned out. Warns if that
// does not fit.
Json review_trained(const Deployment& deployment, const Network& quantized, Json review);

// What a model will take of the target, in the form that the config deploys.
struct Demand {
  uint64_t flash = 0;
  uint64_t ram = 0;
  double seconds = 0;
  bool is_estimate = true;  // then the flash is without the libraries that the linker adds
};

Demand demand_of(const Deployment& deployment, const Model& model,
                 const QuantizationSettings& config, const Target& target);

// Whether this float network would fit the memory, once it is quantized so.
bool fits_target(const Deployment& deployment, const Network& network, const Scheme& scheme);

// The review of an export. `form` is float or quantized.
Json review_firmware(const Firmware& firmware, const Target& target, const std::string& form);

// Logs it, and refuses a model that does not fit.
void admit_to_target(const Json& review);

}  // namespace trainhost
