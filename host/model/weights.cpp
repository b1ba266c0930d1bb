#include "model/weights.hpp"

#include "base/random.hpp"

namespace trainhost {

Weights initial_weights(const Model& model) {
  Weights weights;
  for (size_t index = 0; index < model.initializers.size(); ++index) {
    const auto [centre, spread] = model.initializers[index];
    Random random(model.program.seed, Random::Purpose::weights, index);
    for (float& element :
         weights.emplace_back(sdk::element_count(model.program.variables[index].shape))) {
      element = static_cast<float>(random.uniform(centre - spread, centre + spread));
    }
  }
  return weights;
}

}  // namespace trainhost
