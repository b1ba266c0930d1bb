// Makes an imported model one that a run can train: docs/own-model.md gives the rules.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "model/imported.hpp"

namespace trainhost {

struct FittedModel {
  Model model;                     // of one input, with the config's loss and optimizer
  Weights weights;                 // the file's, but for a new head and an ensemble's other members
  std::vector<std::string> notes;  // what fitting it took, for the log
};

FittedModel fit_model(const ImportedModel& imported, const Config& config, const Dataset& dataset);

// Whether its weights may have been trained: some lie outside the range of PyTorch's first ones,
// and its norms and biases are not as an initializer leaves them.
bool may_be_trained(const ImportedModel& imported);

// Whether the last axis of a sample is known to be time. Of an array's axes that is a guess, unless
// the config says so, or the fitted model begins with a convolution or a recurrence along it.
bool has_time_last(const sdk::Program& fitted, const Config& config, const Dataset& dataset);

// Where data that is not normalised is far from the size at which networks learn well.
void warn_of_units(const ImportedModel& imported, const Config& config, const Dataset& dataset);

}  // namespace trainhost
