// test_vector.c and model_aux.h.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/installation.hpp"
#include "outputs/export/npu/firmware.hpp"

namespace trainhost {
namespace {

constexpr const char* kVectorsStart =
    R"(/* Samples, and what the NPU's model gives for them. Written by trainhost {}.
 * The first set is in use. To try another, move the marks of a comment from it to the first. */
#if defined(__C29__) || defined(__TMS320C2000__)
  #include "device.h"
#else
  #include <stdint.h>
#endif
{})";

constexpr const char* kClassNames =
    R"(/* The names of the model's outputs. Written by trainhost {}. */
#ifndef MODEL_AUX_H_
#define MODEL_AUX_H_

#define NUMBER_OF_CLASSES {}
const char* classIdToName[NUMBER_OF_CLASSES] = {{{}}};

#endif
)";

std::string npu_array(const char* name, std::span<const float> values, bool is_whole = false) {
  constexpr size_t kInLine = 8;
  std::string text =
      fmt::format("{} {}[{}] = {{", is_whole ? "int8_t" : "float", name, values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    text += i % kInLine == 0 ? "\n    " : " ";
    text += (is_whole ? std::to_string(std::lround(values[i])) : c_float(values[i])) + ",";
  }
  return text + "\n};\n";
}

// What TI's feature extraction is given. Of a series that is each channel's last frame, after
// `scale`, since the firmware takes the earlier frames' features from model_test_input. Pixels
// are from 0 to 1.
std::vector<float> npu_raw_input(const Exported& model, std::span<const float> raw) {
  const std::string& kind = model.fitted.input_kind;
  const RawShape shape(model);
  double divisor = kind == "series" ? model.config.scale : 1;
  if (kind == "image") divisor = 255;
  if (kind == "audio" && model.config.normalize_audio)
    divisor = std::abs(std::ranges::max(raw, {}, [](float value) { return std::abs(value); }));
  std::vector<float> values;
  for (int64_t channel = 1; channel <= model.fitted.channels; ++channel) {
    for (const float value : raw.first(channel * shape.rows()).last(shape.frame_size))
      values.push_back(static_cast<float>(value / divisor));
  }
  return values;
}

}  // namespace

std::string npu_test_vectors(const Exported& model, const NpuForm& form, const Examples& examples,
                             std::span<const float> outputs) {
  const bool has_holes = std::ranges::any_of(examples.raw, [](float x) { return std::isnan(x); });
  std::string text =
      fmt::format(kVectorsStart, host_version(), has_holes ? "#include <math.h>\n" : "");
  for (int64_t set = 0; set < examples.count; ++set) {
    const auto own = [&](std::span<const float> all) {
      const size_t size = all.size() / examples.count;
      return all.subspan(set * size, size);
    };
    const std::string arrays =
        fmt::format("// SET {}\n{}{}{}", set,
                    npu_array("raw_input_test", npu_raw_input(model, own(examples.raw))),
                    npu_array("model_test_input", own(examples.inputs)),
                    npu_array("golden_output", own(outputs), form.has_whole_outputs));
    text += set == 0 ? "\n" + arrays : "\n/*\n" + arrays + "*/\n";
  }
  return text;
}

std::string npu_class_names(const Exported& model) {
  return fmt::format(kClassNames, host_version(), model.fitted.labels.size(),
                     c_strings(model.fitted.labels));
}

}  // namespace trainhost
