// The target's pre-flight: whether the model will fit, known before it is trained. Its result is
// `target` of summary.json, and null where there is no target or the check is skipped.
#pragma once

#include "export/target.hpp"
#include "quantize/rewrite.hpp"
#include "run/json.hpp"
#include "train/job.hpp"

namespace trainhost {

Json review_target(const Job& job);
// With the sizes of the quantized network as it has turned out. Warns if that does not fit.
Json review_trained(const Job& job, const Network& quantized, Json review);

// Whether this float network would, once it is quantized so.
bool fits_target(const Job& job, const Network& network, const Scheme& scheme);

Json sizes_json(const TargetSizes& sizes);

// Logs it, and refuses a model that does not fit.
void admit_to_target(const Json& review);

}  // namespace trainhost
