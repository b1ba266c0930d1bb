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

// Whether its weights may have been trained: some lie outside the range of PyTorch's first ones.
bool may_be_trained(const ImportedModel& imported);

// Where data that is not normalised is far from the size at which networks learn well.
void warn_of_units(const ImportedModel& imported, const Config& config, const Dataset& dataset);

}  // namespace trainhost
