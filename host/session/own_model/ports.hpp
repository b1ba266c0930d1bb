// The two ends of an imported model: from a sample to its inputs, and from its output to what the
// loss takes. Both reject what does not fit, with the key to change.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "model/imported.hpp"
#include "session/own_model/layout.hpp"

namespace trainhost {

// What the nodes that cut the inputs from a sample are called.
inline constexpr const char* kInputNodes = "inputs";

struct Fitting {
  const Config& config;
  const Dataset& dataset;
  Tracer& tracer;
  std::vector<std::string>& notes;  // what was done, for the log
  // Of the first input, if that is the whole sample.
  ChannelPlace input_place = ChannelPlace::misfit;
};

std::vector<Traced> cut_inputs(Fitting& fitting, const Traced& sample,
                               const std::vector<ImportedModel::Input>& inputs);

// `first_input` is the shape of the model's.
Traced fit_output(Fitting& fitting, const Traced& output, const sdk::Shape& first_input);

}  // namespace trainhost
