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

// Whether this float network would, once it is quantized so.
bool fits_target(const Deployment& deployment, const Network& network, const Scheme& scheme);

Json sizes_json(const TargetSizes& sizes);

// Logs it, and refuses a model that does not fit.
void admit_to_target(const Json& review);

}  // namespace trainhost
