// A run's model as C99: model.h, model.c, features.c, stream.c and self_test.c.
// docs/firmware.md has their use.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"
#include "model/network.hpp"
#include "outputs/export/c_unit.hpp"

namespace trainhost {

struct Exported {
  const InferenceSettings& config;
  const Fitted& fitted;
  const Network& network;  // with plain weights, and folded
  const Calibration& calibration;

  const sdk::Shape& input_shape() const {
    return network.program.values[network.program.inputs[0]].shape;
  }
  int64_t input_size() const { return sdk::element_count(input_shape()); }
  int64_t output_size() const {
    return sdk::element_count(network.program.values[network.program.outputs[0]].shape);
  }
  // The probabilities, the targets' values, or the one anomaly score.
  int64_t answers() const {
    if (config.task.labels_steps()) return output_size() / config.ensemble_size;
    return config.task.reconstructs() ? 1 : count_answers(config, fitted, input_shape());
  }
};

// A sample before its preprocessing: for each channel, `frames` of `frame_size` rows that start
// `hop` apart.
struct RawShape {
  explicit RawShape(const Exported& model);

  int64_t rows() const { return frame_size + ((frames - 1) * hop); }

  int64_t frame_size = 0;
  int64_t frames = 1;
  int64_t hop = 0;
  int64_t skip = 1;  // a sample ends at each frame whose index this divides
};

// The part of the features that grows with a sample's frames.
inline constexpr const char* kFramesPart = "features";

CUnit c_features(const Exported& model, const Core& core);

struct CStream {
  std::string declarations;
  CUnit unit;  // its work is all that one result takes, but for the model's
  int64_t state_bytes = 0;
  double seconds_between = 0;  // two results; 0 where the rows' rate is not known
};

// Empty for a model whose samples are no stretches of a recording.
std::optional<CStream> c_stream(const Exported& model, const CUnit& features);

struct CProgram {
  std::string header;
  CUnit model;
  CUnit features;
  std::optional<CStream> stream;
  bool takes_pixels = false;

  // The texts by their names, without a self-test.
  std::map<std::string, std::string> files() const;
};

CProgram c_program(const Exported& model, const Build& build);

// For a table: what `raw` holds, for a comment, and the calls that its columns need.
std::string describe_columns(const Exported& model);
std::string column_declarations(const Exported& model);
// Whether its model_features is more than to fill and scale floats, and then that code.
bool needs_column_code(const Exported& model);
void add_column_code(const Exported& model, CUnit& unit);

// model_resample, for a model whose samples are not the recorded rows themselves. The first is
// its declaration, and is empty for any other model.
std::string resampling_declaration(const Exported& model);
void add_resampling(const Exported& model, CUnit& unit);

// model_answers, and model_intervals for a model that has them.
std::string answers_declarations(const Exported& model);
void add_answers(const Exported& model, CUnit& unit);

struct Golden {
  Examples examples;
  std::vector<float> outputs;
  std::vector<double> answers;
};

std::string c_self_test(const Exported& model, const Golden& golden);

}  // namespace trainhost
