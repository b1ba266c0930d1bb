// stream.c: from rows as they arrive to a result at each hop.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/features/audio.hpp"
#include "data/streams.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

constexpr const char* kStreamHeader = R"(
/* A stream takes rows as they are recorded, and gives a result after each MODEL_RESULT_ROWS of them,
 * once it has a whole sample. Both pushes return 1 when there is a new one, and have then done all
 * its work. All that a stream keeps is in its struct.{scale} */
#define MODEL_STREAMS 1
#define MODEL_RESULT_ROWS {rows}
{macros}typedef struct model_stream {{
{results}  /* The rest is the stream's own. */
{own}}} model_stream;
void model_start(model_stream* stream);
int model_push(model_stream* stream, const float row[MODEL_CHANNELS]);
int model_push_int16(model_stream* stream, const int16_t row[MODEL_CHANNELS]);
)";

constexpr const char* kSoundSteps =
    R"(  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel) {{
    const int32_t size = th_bits(row[channel]) & 0x7FFFFFFF;
    if (size > stream->peak) stream->peak = size;
  }}
  if (stream->held == MODEL_FRAME_SIZE) {{
    for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel)
      model_sound_frame(stream->rows + channel * MODEL_FRAME_SIZE, channel, stream->frame, &stream->levels);
    stream->frame = (stream->frame + 1) % MODEL_FRAMES;
{slide}  }}
  /* A clip starts where a hop does, so its peak is that of the latest hops and of the open one. */
  if (++stream->in_hop == MODEL_HOP) {{
    stream->peaks[stream->hop] = stream->peak;
    stream->hop = (stream->hop + 1) % {kept};
    stream->peak = stream->in_hop = 0;
  }}
  if (--stream->until_result > 0) return 0;
  stream->until_result = MODEL_RESULT_ROWS;
  int32_t peak = stream->peak;
  for (int32_t i = 0; i < {hops}; ++i) peak = stream->peaks[i] > peak ? stream->peaks[i] : peak;
  model_cepstra(&stream->levels, stream->frame, {peak}, stream->input);
)";

class StreamWriter {
 public:
  explicit StreamWriter(const Exported& model)
      : model_(model), config_(model.config), raw_(model), change_(rate_change(model)) {
    size_ = raw_.frame_size;
    hop_ = raw_.hop;
    result_rows_ = raw_.hop * raw_.skip;
    if (!is_sound()) return;
    const AudioFeatures features(config_);
    hop_ = result_rows_ = sound_stream_hop(config_);
    if (!has_cepstra(model)) return;
    size_ = std::ssize(features.window());
    hop_ = features.hop();
  }

  CStream write(const CUnit& features) {
    add_field(results_, "float", "answers", model_.answers(), "MODEL_ANSWERS",
              "what model_answers gives");
    add_field(results_, "float", "output", model_.output_size(), "MODEL_OUTPUT_SIZE", "");
    add_field(results_, "float", "input", model_.input_size(), "MODEL_INPUT_SIZE", "");
    if (config_.sampling_rate != 1)
      macros_ += fmt::format("#define MODEL_RATE {} /* rows a second */\n", config_.sampling_rate);
    if (is_sound()) macros_ += "#define MODEL_SOUND 1\n";
    add_field(own_, "float", "rows", model_.fitted.channels * size_);
    add_field(own_, "int32_t", "held");
    std::string body = fmt::format(
        "  for (int32_t channel = 0; stream->held >= 0 && channel < MODEL_CHANNELS; ++channel)\n"
        "    stream->rows[channel * {} + stream->held] = row[channel];\n  ++stream->held;\n",
        size_);
    body += has_cepstra(model_) ? sound_steps() : frame_steps();
    body +=
        "  model_run(stream->input, stream->output);\n"
        "  model_answers(stream->input, stream->output, stream->answers);\n";
    if (config_.task.classifies()) body += detection();
    add_pushes(body + "  return 1;\n");
    unit_.add_code(fmt::format("void model_start(model_stream* stream) {{\n{}}}\n", start_));
    const double rows = static_cast<double>(result_rows_) * change_.ratio;
    spend_for_result(features, rows);
    return {fmt::format(kStreamHeader, fmt::arg("rows", rows), fmt::arg("macros", macros_),
                        fmt::arg("results", results_), fmt::arg("own", own_),
                        fmt::arg("scale", is_sound() ? " 16-bit sound is divided by 32768." : "")),
            std::move(unit_), bytes_,
            config_.sampling_rate == 1 ? 0 : rows / config_.sampling_rate};
  }

 private:
  bool is_sound() const { return model_.fitted.input_kind == "audio"; }

  // A field of 32 bits, or an array of `count` of them, which model_start clears.
  void add_field(std::string& fields, const char* type, const std::string& name, int64_t count = 0,
                 const std::string& size = "", const std::string& comment = "") {
    std::string text = fmt::format("  {} {}", type, name);
    if (count > 0) text += fmt::format("[{}]", size.empty() ? std::to_string(count) : size);
    fields += text + (comment.empty() ? ";\n" : fmt::format("; /* {} */\n", comment));
    bytes_ += 4 * std::max<int64_t>(count, 1);
    start_ += count > 0 ? c_loop(count, fmt::format("stream->{}[i] = 0", name))
                        : fmt::format("  stream->{} = 0;\n", name);
  }

  void add_countdown(int64_t first) {
    add_field(own_, "int32_t", "until_result");
    start_ += fmt::format("  stream->until_result = {};\n", first);
  }

  // `held` is negative while rows between two frames go by.
  std::string slide(const char* indent) const {
    return fmt::format(
        "{0}th_slide(stream->rows, MODEL_CHANNELS, {1}, {1}, {2});\n{0}stream->held -= {2};\n",
        indent, size_, hop_);
  }

  std::string sound_steps() {
    const int64_t hops = raw_.frame_size / hop_;
    for (const char* counter : {"frame", "peak", "in_hop", "hop"})
      add_field(own_, "int32_t", counter);
    add_field(own_, "int32_t", "peaks", std::max<int64_t>(hops, 1));
    add_countdown(raw_.frame_size);
    own_ += "  model_spectrogram levels;\n";
    bytes_ += spectrogram_bytes(model_);
    return fmt::format(kSoundSteps, fmt::arg("slide", slide("    ")), fmt::arg("hops", hops),
                       fmt::arg("kept", std::max<int64_t>(hops, 1)),
                       fmt::arg("peak", config_.normalize_audio ? "th_float_of(peak)" : "1"));
  }

  std::string frame_steps() {
    std::string code = fmt::format("  if (stream->held < {}) return 0;\n", size_);
    if (is_sound()) return code + "  model_features(stream->rows, stream->input);\n" + slide("  ");
    // The earlier frames' features are kept as they are before the sample's normalisation.
    const bool keeps_copy = raw_.frames > 1 && (!model_.fitted.input_scaling.scale.empty() ||
                                                model_.fitted.normalize == "per_sample");
    if (keeps_copy) add_field(own_, "float", "features", model_.input_size());
    const char* features = keeps_copy ? "stream->features" : "stream->input";
    const int64_t channel_size = model_.input_size() / model_.fitted.channels;
    add_countdown(((raw_.frames + raw_.skip - 2) / raw_.skip * raw_.skip) + 1);
    code += fmt::format(R"(  if (stream->until_result <= MODEL_FRAMES) {{
    th_slide({0}, MODEL_CHANNELS, {1}, {1}, {2});
    for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel)
      model_frame(stream->rows + channel * MODEL_FRAME_SIZE, channel, MODEL_FRAMES - 1, {0});
  }}
{3}  if (--stream->until_result > 0) return 0;
  stream->until_result = {4};
)",
                        features, channel_size, channel_size / raw_.frames, slide("  "), raw_.skip);
    if (keeps_copy) code += c_loop(model_.input_size(), "stream->input[i] = stream->features[i]");
    return code + "  model_normalize(stream->input);\n";
  }

  std::string detection() {
    const std::vector<bool> is_heard = detectable_labels(config_, model_.fitted.labels);
    const int64_t smoothing = stream_smoothing(config_);
    macros_ += "#define MODEL_NONE (-1)\n";
    add_field(results_, "float", "threshold", 0, "",
              "of a detection; you may change it after model_start");
    start_ += fmt::format("  stream->threshold = {};\n", c_float(config_.stream_threshold));
    add_field(results_, "float", "means", model_.answers(), "MODEL_ANSWERS",
              fmt::format("of the latest {} answers", smoothing));
    add_field(results_, "int32_t", "label", 0, "",
              "the one of model_labels that is detected, or MODEL_NONE");
    add_field(results_, "int32_t", "is_new", 0, "", "1 if this result is the first to detect it");
    add_field(own_, "float", "recent", model_.answers() * smoothing);
    add_field(own_, "int32_t", "oldest");
    start_ += "  stream->label = MODEL_NONE;\n";
    return c_loop(model_.answers(),
                  "stream->recent[stream->oldest * MODEL_ANSWERS + i] = stream->answers[i]") +
           fmt::format(R"(  stream->oldest = (stream->oldest + 1) % {0};
  const int32_t label = th_detect(stream->recent, {0}, MODEL_ANSWERS, {1}, stream->threshold,
                                  stream->label, stream->means);
  stream->is_new = label != MODEL_NONE && label != stream->label;
  stream->label = label;
)",
                       smoothing, unit_.constants("heard", CType::byte, is_heard));
  }

  // The body of model_push, for rows that are not at the model's rate.
  std::string rate_steps(const std::string& take) {
    if (change_.reach == 0) {
      add_field(own_, "int32_t", "dropped");
      return fmt::format(
          "  const int is_kept = stream->dropped == 0;\n"
          "  if (++stream->dropped == {:.0f}) stream->dropped = 0;\n"
          "  return is_kept && {}(stream, row);\n",
          change_.ratio, take);
    }
    const int64_t room = (2 * change_.reach) + 2;
    add_field(own_, "float", "recorded", model_.fitted.channels * room);
    add_field(own_, "int32_t", "count");
    own_ += "  double centre; /* of the next row, among the recorded ones */\n";
    start_ += "  stream->centre = 0;\n";
    bytes_ += 12;
    const std::string row = change_.row(unit_, fmt::format("stream->recorded + channel * {}", room),
                                        "stream->count", "stream->centre");
    return fmt::format(R"(  int has_result = 0;
  for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel)
    stream->recorded[channel * {0} + stream->count] = row[channel];
  ++stream->count;
  while ((int32_t)stream->centre + {1} < stream->count) {{
    float filtered[MODEL_CHANNELS];
    for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel)
      filtered[channel] = {2};
    has_result |= {3}(stream, filtered);
    stream->centre += {4:.17g};
    const int32_t dropped = (int32_t)stream->centre - {1};
    if (dropped <= 0) continue;
    th_slide(stream->recorded, MODEL_CHANNELS, {0}, stream->count, dropped);
    stream->count -= dropped;
    stream->centre -= dropped;
  }}
  return has_result;
)",
                       room, change_.reach, row, take, change_.ratio);
  }

  void add_pushes(std::string body) {
    const char* parameters = "(model_stream* stream, const float row[MODEL_CHANNELS])";
    if (change_.ratio != 1) {
      unit_.add_code(fmt::format("static int take_row{} {{\n{}}}\n", parameters, body));
      body = rate_steps("take_row");
    }
    unit_.add_code(fmt::format("int model_push{} {{\n{}}}\n", parameters, body));
    unit_.add_code(fmt::format(
        "int model_push_int16(model_stream* stream, const int16_t row[MODEL_CHANNELS]) {{\n"
        "  float values[MODEL_CHANNELS];\n{}  return model_push(stream, values);\n}}\n",
        c_loop(model_.fitted.channels,
               is_sound() ? "values[i] = (float)row[i] * (1.0f / 32768)" : "values[i] = row[i]")));
  }

  // All that leads from one result to the next, but for the model.
  void spend_for_result(const CUnit& features, double recorded_rows) {
    const int64_t channels = model_.fitted.channels;
    const int64_t frames = has_cepstra(model_) ? AudioFeatures(config_).shape()[0] : raw_.frames;
    const int64_t hops = result_rows_ / hop_;
    unit_.begin("stream", "");
    for (const CodePart& part : features.parts) {
      const double share =
          static_cast<double>(std::min(hops, frames)) / static_cast<double>(frames);
      unit_.spend(part.work * (part.name == kFramesPart ? share : 1));
    }
    const Operations value{.plain = 8, .products = is_sound() ? 1.0 : 0.0, .conversions = 1};
    unit_.spend((Operations{.plain = has_cepstra(model_) ? 34.0 : 18.0} + value * channels) *
                recorded_rows);
    unit_.spend(Operations{.plain = 4} * (hops * channels * std::max<int64_t>(size_ - hop_, 0)));
    unit_.spend(change_.work() * (result_rows_ * channels));
  }

  const Exported& model_;
  const InferenceSettings& config_;
  RawShape raw_;
  RateChange change_;
  CUnit unit_{real_definitions()};
  int64_t size_ = 0;  // of the frames that the stream holds, in rows at the model's rate
  int64_t hop_ = 0;
  int64_t result_rows_ = 0;
  std::string macros_;
  std::string results_;  // these two are the fields of the struct
  std::string own_;
  std::string start_;
  int64_t bytes_ = 0;
};

}  // namespace

std::optional<CStream> c_stream(const Exported& model, const CUnit& features) {
  const std::string& kind = model.fitted.input_kind;
  if (kind != "audio" && (kind != "series" || stretches_series(model))) return std::nullopt;
  return StreamWriter(model).write(features);
}

}  // namespace trainhost
