// The program that a plugin compiles: a model's layers, its loss and its optimizer.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string>
#include <vector>

#include "config/setting.hpp"
#include "config/settings.hpp"
#include "model/groups.hpp"
#include "model/ops.hpp"

namespace trainhost {

struct Model {
  sdk::Program program;
  std::vector<Initializer> initializers;  // one a variable
  std::vector<ParameterGroup> groups;

  bool learns(const sdk::Variable& variable) const {
    return variable.is_parameter && !groups[variable.group].frozen;
  }
};

// Added to a Gaussian's variance.
inline constexpr double kLeastVariance = 1e-6;

// Infers every shape, and adds the config's loss, optimizer and seed. `answers` counts the classes,
// or the numbers in a sample's target. The output holds each ensemble member's in turn, and that is
// the answers for each quantile, or their means and then their variances before a softplus.
Model build_model(const Setting& layers, const sdk::Shape& sample_shape, int64_t answers,
                  const ModelSettings& config);

// The numbers that each ensemble member gives, for a sample or for each of its steps.
int64_t member_outputs(int64_t answers, const LossSettings& config);
// What each member gives: [those], or [those, steps]. Members are joined along the first dimension.
sdk::Shape member_output_shape(const sdk::Shape& sample_shape, int64_t answers,
                               const LossSettings& config);

// A program without a layer: its input, its target, and the config's loss, optimizer and seed.
sdk::Program start_program(const sdk::Shape& sample_shape, int64_t answers,
                           const ModelSettings& config);
// The model of a program that is not built from layers, such as a stored or a quantized one.
Model adopt_program(sdk::Program program, const ModelSettings& config);

// Whether a batch norm would see one value a channel in a batch of one, which has no variance.
bool needs_two_samples(const sdk::Program& program);

int64_t parameter_count(const sdk::Program& program, const sdk::Node& node);

// A line for each layer, under a line of headings. `precisions` is empty, or has one a layer.
std::vector<std::string> layer_table(const sdk::Program& program,
                                     const std::vector<std::string>& precisions = {});

}  // namespace trainhost
