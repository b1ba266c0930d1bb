#include "outputs/export/generated_examples.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.hpp"
#include "data/features/frame_chain.hpp"

namespace trainhost {
namespace {

// Each raw channel's level and spread.
Scaling raw_scaling(const Exported& model, const Examples& real, int64_t rows) {
  const InferenceSettings& config = model.config;
  const int64_t channels = model.fitted.channels;
  Scaling scaling = model.fitted.input_scaling;
  if (model.fitted.input_kind == "image")
    return {std::vector(channels, 128.0), std::vector(channels, 48.0)};
  if (!scaling.scale.empty() && !has_frame_transforms(config)) {
    for (double& offset : scaling.offset) offset *= config.scale;
    for (double& scale : scaling.scale) scale *= config.scale;
    return scaling;
  }
  // A few values of a column would be told by their mean, so then all columns count as one.
  const bool pools = rows * real.count < 4;
  std::vector<Rows> parts;
  parts.reserve(real.count);
  for (int64_t i = 0; i < real.count; ++i)
    parts.push_back(
        {static_cast<size_t>(i * channels * rows), pools ? channels * rows : rows, rows});
  scaling = fit_scaling("zscore", real.raw, pools ? 1 : channels, parts);
  scaling.offset.resize(channels, scaling.offset[0]);
  scaling.scale.resize(channels, scaling.scale[0]);
  return scaling;
}

// Appends a channel's features, before any normalisation.
void add_features(const Exported& model, int64_t channel, std::span<const float> rows,
                  Store<float>& values) {
  const InferenceSettings& config = model.config;
  if (model.fitted.input_kind == "image") {
    const double mean = config.image_mean[channel % config.image_mean.size()];
    const double scale = config.image_scale[channel % config.image_scale.size()];
    for (const float pixel : rows)
      values.push_back(static_cast<float>(((pixel / 255.0) - mean) / scale));
    return;
  }
  const RawShape shape(model);
  const FrameChain chain(config, shape.frame_size);
  for (int64_t index = 0; index < shape.frames; ++index) {
    std::vector<double> frame;
    for (const float value : rows.subspan(index * shape.hop, shape.frame_size))
      frame.push_back(static_cast<float>(value / config.scale));
    for (const double value : chain(std::move(frame))) values.push_back(static_cast<float>(value));
  }
}

// The second example has missing cells, and a category may be an unseen one.
float generated_cell(const ColumnCode& code, double number, int64_t example, Random& random) {
  if (example == 1 && random.uniform() < 0.5) return NAN;
  if (code.kind == ColumnKind::category)
    return static_cast<float>(random.below(code.categories.size() + 1)) - 1;
  return static_cast<float>(
      code.kind == ColumnKind::date ? code.fill + (code.spread * random.uniform(-1, 1)) : number);
}

}  // namespace

Examples encode_examples(const Exported& model, Examples examples) {
  const Fitted& fitted = model.fitted;
  for (int64_t example = 0; example < examples.count; ++example) {
    std::vector<float> row(&examples.raw[example * fitted.channels],
                           &examples.raw[example * fitted.channels] + fitted.channels);
    for (size_t i = 0; i < row.size(); ++i) {
      if (fitted.encoding[i].is_number()) row[i] = static_cast<float>(row[i] / model.config.scale);
    }
    fitted.input_scaling.apply(row, std::array{Rows{0, 1, 1}});
    const auto inputs =
        std::span(examples.inputs).subspan(example * model.input_size(), model.input_size());
    encode_row(fitted.encoding, fitted.input_scaling, row.data(), inputs.data());
    if (fitted.normalize == "per_sample") standardize(inputs);
  }
  return examples;
}

Examples generate_examples(const Exported& model, const Examples& real) {
  if (model.fitted.input_kind == "audio") return real;  // a run keeps no clip, only a tone
  const int64_t channels = model.fitted.channels;
  const int64_t rows = std::ssize(real.raw) / real.count / channels;
  const Scaling scaling = raw_scaling(model, real, rows);
  const bool is_whole = model.fitted.input_kind == "image" ||
                        (rows > 1 && std::ranges::all_of(real.raw, [](float value) {
                           return value == std::round(value);
                         }));
  Dataset own;
  static_cast<Fitted&>(own) = model.fitted;
  own.sample_shape = model.input_shape();
  const int64_t length = model.input_size() / channels;
  Examples made{real.count, {}, std::vector<float>(real.inputs.size())};
  Random random(0, Random::Purpose::generated_data, 0);
  if (const Encoding& encoding = model.fitted.encoding; !encoding.empty()) {
    for (int64_t i = 0; i < real.count * channels; ++i) {
      const double number = scaling.restored(random.uniform(-2, 2), i % channels);
      made.raw.push_back(generated_cell(encoding[i % channels], number, i / channels, random));
    }
    return encode_examples(model, std::move(made));
  }
  for (int64_t example = 0; example < real.count; ++example) {
    own.values = {};
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double pitch = random.uniform(0.1, 1);
      const double phase = random.uniform(0, 6);
      for (int64_t row = 0; row < rows; ++row) {
        const double wave =
            std::sin((pitch * static_cast<double>(row)) + phase) + random.uniform(-1, 1);
        const double value = scaling.restored(wave, channel);
        made.raw.push_back(static_cast<float>(is_whole ? std::round(value) : value));
      }
      add_features(model, channel, std::span(made.raw).last(rows), own.values);
    }
    own.input_scaling.apply(own.values, std::array{Rows{0, length, length}});
    int64_t label = 0;
    own.gather(std::array{Window{0, length}}, &made.inputs[example * model.input_size()], &label);
  }
  return made;
}

}  // namespace trainhost
