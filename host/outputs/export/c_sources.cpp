#include "outputs/export/c_sources.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/installation.hpp"
#include "model/fixed_values.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/c_features.hpp"
#include "outputs/export/c_products.hpp"

namespace trainhost {
namespace {

constexpr const char* kHeader = R"(/* A {} model, {}. Written by trainhost {}.
 *
 *   model_features(raw, input);
 *   model_run(input, output);
 *   model_answers(input, output, answers);
 *
 * Nothing is allocated. The calls work in static arrays, so only one may run at a time. */
#ifndef TRAINHOST_MODEL_H
#define TRAINHOST_MODEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define MODEL_CHANNELS {}
#define MODEL_ROWS {}
#define MODEL_RAW_SIZE {}
#define MODEL_INPUT_SIZE {}
#define MODEL_OUTPUT_SIZE {}
#define MODEL_ANSWERS {}
{}
/* raw is [channel][row]: {} */
void model_features(const float raw[MODEL_RAW_SIZE], float input[MODEL_INPUT_SIZE]);
{}
void model_run(const float input[MODEL_INPUT_SIZE], float output[MODEL_OUTPUT_SIZE]);
{}
{}{}{}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* kFrameCalls = R"(
/* The same without a buffer for all the rows: model_frame for each channel and each of the frames,
 * which start MODEL_HOP rows apart, and then model_normalize. */
#define MODEL_FRAMES {}
#define MODEL_FRAME_SIZE {}
#define MODEL_HOP {}
void model_frame(const float frame[MODEL_FRAME_SIZE], int32_t channel, int32_t index,
                 float input[MODEL_INPUT_SIZE]);
void model_normalize(float input[MODEL_INPUT_SIZE]);
)";

constexpr const char* kPixelsCall = R"(
/* model_features and model_run in one, for pixels as bytes. It needs no buffer of floats, and
 * model_answers then takes a null pointer for the input. */
#define MODEL_PIXELS 1
void model_run_pixels(const uint_least8_t pixels[MODEL_RAW_SIZE], float output[MODEL_OUTPUT_SIZE]);
)";

constexpr const char* kSelfTest =
    R"(/* Checks features.c and model.c against what trainhost computed, and returns 0 if they agree. With
 * MODEL_SILENT it prints nothing, and with MODEL_NO_MAIN you call model_self_test yourself. */
#ifndef MODEL_SILENT
#include <stdio.h>
#endif

/* In floats, a rounding, a tie or the logarithm of almost nothing may come out otherwise. */
#ifdef MODEL_DOUBLE
#define ODD_FEATURES 0
#else
#define ODD_FEATURES (1 + MODEL_INPUT_SIZE / 100)
#endif

static int agrees(const char* what, const float* found, const float* expected, int32_t count,
                  float tolerance, int32_t exceptions) {{
  int32_t wrong = 0;
  for (int32_t i = 0; i < count; ++i) wrong += !(fabsf(found[i] - expected[i]) <= tolerance);
#ifndef MODEL_SILENT
  printf("%s: %ld of %ld differ%s\n", what, (long)wrong, (long)count, wrong > exceptions ? ": FAILED" : "");
#endif
  (void)what;
  return wrong <= exceptions;
}}

int model_self_test(void) {{
  static float input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE], answers[MODEL_ANSWERS];
  int passed = 1;
  for (int32_t i = 0; i < {count}; ++i) {{
    const float* golden_input = {inputs} + i * MODEL_INPUT_SIZE;
    const float* golden_output = {outputs} + i * MODEL_OUTPUT_SIZE;
    model_features({raw} + i * MODEL_RAW_SIZE, input);
    passed &= agrees("features", input, golden_input, MODEL_INPUT_SIZE, {input_tolerance}, ODD_FEATURES);
    model_run(golden_input, output);
    passed &= agrees("outputs", output, golden_output, MODEL_OUTPUT_SIZE, {output_tolerance}, 0);
    model_answers(golden_input, golden_output, answers);
    passed &= agrees("answers", answers, {answers} + i * MODEL_ANSWERS, MODEL_ANSWERS, {answer_tolerance}, 0);
  }}
#ifndef MODEL_SILENT
  puts(passed ? "the self-test passed" : "the self-test FAILED");
#endif
  return !passed;
}}

#ifndef MODEL_NO_MAIN
int main(void) {{
  return model_self_test();
}}
#endif
)";

std::string describe_raw(const Exported& model) {
  const InferenceSettings& config = model.config;
  if (!model.fitted.encoding.empty()) return describe_columns(model);
  std::string text = "the values as they are in the data's files.";
  if (model.fitted.input_kind == "image")
    text = fmt::format("pixels from 0 to 255, {} across and {} down.", model.input_shape().at(2),
                       model.input_shape().at(1));
  if (model.fitted.input_kind == "audio")
    text = fmt::format("sound from -1 to 1, at {:g} Hz.", config.sampling_rate);
  if (model.fitted.input_kind == "series" && config.sampling_rate != 1)
    text = fmt::format("the values as they are in the data's files, at {:g} a second.",
                       config.sampling_rate);
  if (!resampling_declaration(model).empty()) text = "what model_resample gives.";
  if (!model.fitted.channel_names.empty())
    text += "\n * The channels are " + c_strings(model.fitted.channel_names) + ".";
  if (is_given(config.future_variables) ||
      (config.task.forecasts() && !config.calendar_features.empty())) {
    text += fmt::format(
        "\n * The future variables and the calendar features are those of {} rows later.",
        config.forecast_horizon);
  }
  return text;
}

template <class Number>
double largest_magnitude(const std::vector<Number>& values) {
  return std::abs(std::ranges::max(values, {}, [](Number value) { return std::abs(value); }));
}

// A float near a half may round the other way here, and move the outputs by a step.
double output_tolerance(const Network& network, const std::vector<float>& outputs) {
  if (!is_quantized(network.program)) return 1e-4 * std::max(1.0, largest_magnitude(outputs));
  const sdk::Node* grid = grids_of(network.program)[network.program.outputs[0]];
  return grid != nullptr ? network.variable(*grid, 0)[0] : largest_magnitude(outputs) / 127;
}

std::string c_header(const Exported& model, const CProgram& program) {
  const RawShape raw(model);
  std::string more;
  if (model.config.task.predicts_labels()) {
    more = fmt::format(
        "#define MODEL_LABELS {}\nextern const char* const model_labels[MODEL_LABELS];\n",
        model.fitted.labels.size());
  }
  if (model.config.task.reconstructs() && !model.calibration.empty())
    more = "#define MODEL_THRESHOLD " + c_float(model.calibration[0]) + "\n";
  return fmt::format(kHeader, model.config.task.name,
                     is_quantized(model.network.program) ? "quantized" : "in floats",
                     host_version(), model.fitted.channels, raw.rows(),
                     model.fitted.channels * raw.rows(), model.input_size(), model.output_size(),
                     model.answers(), resampling_declaration(model), describe_raw(model),
                     model.fitted.input_kind == "series"
                         ? fmt::format(kFrameCalls, raw.frames, raw.frame_size, raw.hop)
                         : column_declarations(model) + sound_declarations(model),
                     program.takes_pixels ? kPixelsCall : "", answers_declarations(model), more,
                     program.stream ? program.stream->declarations : "");
}

// The input for each channel and each byte of a pixel. Empty where more than those decides it.
std::vector<float> pixel_inputs(const Exported& model) {
  const InferenceSettings& config = model.config;
  std::vector<float> levels;
  if (model.fitted.input_kind != "image" || model.fitted.normalize == "per_sample" ||
      config.task.reconstructs())
    return levels;
  for (int64_t channel = 0; channel < model.fitted.channels; ++channel) {
    const double mean = config.image_mean[channel % config.image_mean.size()];
    const double scale = config.image_scale[channel % config.image_scale.size()];
    for (int64_t byte = 0; byte < Pixels::kLevels; ++byte)
      levels.push_back(static_cast<float>(((static_cast<double>(byte) / 255) - mean) / scale));
  }
  model.fitted.input_scaling.apply(levels, std::array{Rows{0, Pixels::kLevels, Pixels::kLevels}});
  return levels;
}

void add_labels(const Exported& model, CUnit& unit) {
  uint64_t bytes = 0;
  for (const std::string& label : model.fitted.labels) bytes += 4 + label.size() + 1;
  unit.add_code(fmt::format("const char* const model_labels[MODEL_LABELS] = {{{}}};\n",
                            c_strings(model.fitted.labels)),
                bytes);
}

}  // namespace

CProgram c_program(const Exported& model, const Build& build) {
  constexpr std::array kVariants{CVariant::none, CVariant::dsp,
                                 CVariant::helium};  // by the Kernels
  const std::string start =
      is_quantized(model.network.program)
          ? fmt::format("#define TH_CENTRE {}\n\n", centre_of(build.kernels()))
          : "";
  CProgram program{"", CUnit(start, kVariants.at(static_cast<size_t>(build.kernels()))),
                   c_features(model, build.core), std::nullopt};
  const std::optional<Network> own =
      in_forms(model.network.program, model.network.weights, has_c_form);
  program.takes_pixels =
      LayerWriter(own ? *own : model.network, build, program.model, pixel_inputs(model))
          .write_all();
  add_answers(model, program.model);
  if (model.config.task.predicts_labels()) add_labels(model, program.model);
  program.stream = c_stream(model, program.features);
  program.header = c_header(model, program);
  return program;
}

std::map<std::string, std::string> CProgram::files() const {
  std::map<std::string, std::string> texts{
      {"model.h", header}, {"model.c", model.text()}, {"features.c", features.text()}};
  if (stream) texts["stream.c"] = stream->unit.text();
  return texts;
}

std::string c_self_test(const Exported& model, const Golden& golden) {
  CUnit unit;
  const std::string raw = unit.constants("raw", CType::float32, golden.examples.raw);
  const std::string inputs = unit.constants("inputs", CType::float32, golden.examples.inputs);
  const std::string outputs = unit.constants("outputs", CType::float32, golden.outputs);
  const std::string answers = unit.constants("answers", CType::float32, golden.answers);
  unit.add_code(fmt::format(
      kSelfTest, fmt::arg("count", golden.examples.count), fmt::arg("raw", raw),
      fmt::arg("inputs", inputs), fmt::arg("outputs", outputs), fmt::arg("answers", answers),
      fmt::arg("input_tolerance", c_float(1e-4 * largest_magnitude(golden.examples.inputs))),
      fmt::arg("output_tolerance", c_float(output_tolerance(model.network, golden.outputs))),
      fmt::arg("answer_tolerance", c_float(1e-4 * largest_magnitude(golden.answers)))));
  return unit.text();
}

}  // namespace trainhost
