// Several models as one, which gives a weighted mean of their probabilities or values.
#pragma once

#include <span>

#include "model/model.hpp"

namespace trainhost {

struct WeightedModel {
  Model model;
  double weight = 1;
};

// Its variables are the parts' own in turn, with `members.N.` before their names. For labels, it
// gives logits, as any model does.
Model join_models(std::span<const WeightedModel> parts, const sdk::Shape& sample_shape,
                  int64_t answers, const ModelSettings& config);

}  // namespace trainhost
