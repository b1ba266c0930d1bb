#include <fmt/ranges.h>

#include <ranges>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "config/programs.hpp"
#include "data/streams.hpp"
#include "model/fixed_values.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/c_packages.hpp"
#include "outputs/export/c_prefix.hpp"
#include "outputs/export/generated_examples.hpp"
#include "outputs/export/onnx.hpp"
#include "outputs/export/target_review.hpp"
#include "outputs/export/tflite/tflite.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/target_facts.hpp"
#include "session/exports.hpp"
#include "session/inference.hpp"
#include "store/stored_run.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

void check_free(const ExportOptions& asked, const fs::path& file) {
  if (is_present(file) && !is_stream(file) && !asked.overwrites)
    reject("{}: exists already; choose another --output, or add --overwrite", file.string());
}

// Where an export of one file goes. By default that is `first`, or `second` for the float model of
// a quantized run.
fs::path prepare_model_file(const StoredRun& run, const ExportOptions& asked, const fs::path& first,
                            const fs::path& second) {
  const bool is_second =
      !is_quantized(run.network.program) && is_present(run.folder.quantized_weights());
  const fs::path& usual = is_second ? second : first;
  fs::path path = asked.output.empty() ? usual : asked.output;
  std::error_code error;  // the write reports that
  if (!path.has_filename() || fs::is_directory(path, error)) path /= usual.filename();
  if (path != usual) check_free(asked, path);
  fs::create_directories(path.parent_path(), error);
  if (is_stream(path)) set_verbosity("quiet");
  return path;
}

// What firmware must know to run the file.
void log_tflite_use(const TfliteFile& file, bool is_int8) {
  constexpr size_t kMostListed = 16;
  const auto& [factor, shift] = file.input_norm;
  logger().info("  input: {}", file.input);
  if (!factor.empty()) {
    logger().info("  it has had the first batch norm, x * factor + shift, with {}",
                  factor.size() > kMostListed
                      ? "the numbers of the metadata's trainhost.input"
                      : fmt::format("factor {} and shift {}", factor, shift));
  }
  logger().info("  output: {}", file.output);
  logger().info("  operators: {}", fmt::join(file.operators, ", "));
  if (!is_int8 || file.float_layers.empty()) return;
  logger().warn("these layers stay in floats, which an int8 accelerator leaves to the CPU: {}{}",
                fmt::join(file.float_layers, ", "),
                file.output.starts_with("int8")
                    ? ""
                    : "; for an int8 output, train with training.output_int: true");
}

// What `predict` would answer for the outputs, without any intervals.
std::vector<double> golden_answers(const StoredRun& run, const Exported& model,
                                   const Golden& golden) {
  InferenceSettings config = run.config;
  config.predicts.emplace();
  config.anomaly_unit = "frame";
  config.conformal = false;
  Dataset dataset;
  static_cast<Fitted&>(dataset) = model.fitted;
  dataset.task = config.task;
  dataset.sample_shape = model.input_shape();
  dataset.answers = count_answers(config, dataset, model.input_shape());
  dataset.test.resize(golden.examples.count);
  dataset.blank_answers();
  const std::unique_ptr<Scorer> scorer = make_scorer(config, dataset);
  for (int64_t i = 0; i < golden.examples.count; ++i) {
    scorer->add(
        {dataset.test[i],
         std::span(golden.examples.inputs).subspan(i * model.input_size(), model.input_size()),
         std::span(golden.outputs).subspan(i * model.output_size(), model.output_size())});
  }
  const Predictions all = scorer->predictions();
  std::vector<double> answers(golden.examples.count * model.answers());
  for (size_t i = 0; i < answers.size(); ++i)
    answers[i] = all.values[i * (all.values.size() / answers.size())];
  return answers;
}

// A layer of narrow weights has steps that are no powers of two, so floats and the C's integers
// give sums that differ in their last digit. Where that decides a rounding, the difference grows
// from layer to layer. This leaves out the examples whose outputs change with such a nudge, but
// keeps one.
void drop_borderline_examples(const StoredRun& run, const Options& options, Golden& golden) {
  const auto is_narrow = [](const sdk::Node& node) {
    return node.integer_or("weight_bits", 8) < 8;
  };
  if (std::ranges::none_of(run.network.program.nodes, is_narrow)) return;
  Examples& examples = golden.examples;
  std::vector<int64_t> changes(examples.count);
  for (const float factor : {1 - 1e-6F, 1 + 1e-6F}) {
    Network nudged = run.network;
    for (const sdk::Node& node : std::views::filter(nudged.program.nodes, is_narrow)) {
      for (const int32_t variable : node.variables) {
        nudged.weights[variable] = run.network.weights[variable];  // layers may share it
        for (float& value : nudged.weights[variable]) value *= factor;
      }
    }
    const std::vector<float> outputs =
        Inference(nudged, run.config, options).outputs_for(examples.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool differs = std::abs(outputs[i] - golden.outputs[i]) > 1e-4 * std::abs(outputs[i]);
      changes[i * changes.size() / outputs.size()] += differs ? 1 : 0;
    }
  }
  const int64_t fewest = std::ranges::min(changes);
  for (std::vector<float>* values : {&examples.raw, &examples.inputs, &golden.outputs}) {
    std::vector<float> kept;
    for (size_t i = 0; i < values->size(); ++i) {
      if (changes[i * changes.size() / values->size()] == fewest) kept.push_back((*values)[i]);
    }
    *values = std::move(kept);
  }
  examples.count = std::ranges::count(changes, fewest);
}

// An earlier model's source would be built with this one's header.
void remove_own_source(const fs::path& file) {
  std::error_code left;
  if (is_written_by_trainhost(file)) fs::remove(file, left);
}

void warn_of_what_is_left(const StoredRun& run) {
  const DataSettings& config = run.config;
  if (run.model.fitted.input_kind == "image" && !config.feat_ext_transform.empty())
    logger().warn("the C code takes images that have had their {} already",
                  fmt::join(config.feat_ext_transform, ", "));
  if (config.anomaly_unit == "row")
    logger().warn(
        "the C code scores frames; a row's score is the least of the frames that hold it");
}

}  // namespace

Examples fitting_examples(const StoredRun& run, const Exported& model) {
  Examples examples = run.examples();
  const int64_t count = examples.count;
  if (count < 1 || std::ssize(examples.inputs) != count * model.input_size() ||
      std::ssize(examples.raw) != count * model.fitted.channels * RawShape(model).rows()) {
    reject("{}: does not fit the run's model and config.yaml; restore those as the run wrote them",
           run.folder.examples().string());
  }
  return examples;
}

fs::path export_c(const StoredRun& run, ExportFormat format, const ExportOptions& asked,
                  const Options& options) {
  check_prefix(asked.prefix);
  Config config = run.config;
  config.stop_command = {};  // which only training runs
  withhold_programs(config, options.allows_programs);
  std::string kind = format == ExportFormat::arduino ? "arduino" : "zephyr";
  if (format == ExportFormat::c) kind = "cmake";
  const fs::path usual =
      format == ExportFormat::c ? run.folder.c_sources() : run.folder.path / kind;
  fs::path folder = asked.output.empty() ? usual : asked.output;
  const Network network =
      is_quantized(run.network.program) ? run.network : folded(with_plain_weights(run.network));
  const Exported model{run.config, run.model.fitted, network, run.model.calibration};
  Golden golden{fitting_examples(run, model), {}, {}};
  if (!asked.embeds_samples) golden.examples = generate_examples(model, golden.examples);
  if (!model.fitted.encoding.empty()) golden.examples = encode_examples(model, golden.examples);
  golden.outputs = Inference(run.network, run.config, options).outputs_for(golden.examples.inputs);
  drop_borderline_examples(run, options, golden);
  golden.answers = golden_answers(run, model, golden);
  const Target target = describe_target(config);
  const Firmware firmware = firmware_for(model, target);
  const auto files = c_package(kind, firmware, c_self_test(model, golden), asked.prefix);
  for (const auto& [name, text] : files) check_free(asked, folder / name);
  for (const auto& [name, text] : files) {
    std::error_code error;  // the write reports that
    fs::create_directories((folder / name).parent_path(), error);
    asked.output.empty() ? replace_file(folder / name, text) : write_output(folder / name, text);
  }
  if (!firmware.program.stream)
    remove_own_source(folder / (kind == "cmake" ? "" : "src") /
                      prefixed_file("stream.c", asked.prefix));
  warn_of_what_is_left(run);
  warn_of_stream_hop(config, model.fitted.input_kind == "audio");

  const std::string form = is_quantized(network.program) ? "quantized" : "float";
  const Json review = review_firmware(firmware, target, form);
  logger().info("wrote the {} model to {}; for {}, it takes:", form, folder.string(),
                target.core.name);
  for (const std::string& line : table_lines(size_table(review))) logger().info("  {}", line);
  const std::vector<std::string> findings = target_findings(review);
  if (config.target_check && (review.at("fits") == false || !keeps_up(review.at(form)))) {
    logger().warn("{}", fmt::join(findings, "\n"));
  } else {
    for (const std::string& line : findings) logger().info("  {}", line);
  }
  return folder;
}

fs::path export_onnx(const StoredRun& run, const ExportOptions& asked) {
  fs::path path = prepare_model_file(run, asked, run.folder.onnx(), run.folder.float_onnx());
  write_onnx(path, run.network.program, run.network.weights, run.model.metadata(), run.config,
             run.model.fitted, asked.output.empty() ? Links::replaced : Links::followed);
  logger().info("wrote the {} model to {}",
                is_quantized(run.network.program) ? "quantized" : "float", path.string());
  return path;
}

fs::path export_tflite(const StoredRun& run, const ExportOptions& asked) {
  fs::path path = prepare_model_file(run, asked, run.folder.tflite(), run.folder.float_tflite());
  const TfliteFile file =
      tflite_file(run.network, run.model.metadata(), run.config.task.reconstructs());
  asked.output.empty() ? replace_file(path, file.bytes) : write_output(path, file.bytes);
  const bool is_int8 = is_quantized(run.network.program);
  logger().info("wrote the {} model to {}", is_int8 ? "quantized" : "float", path.string());
  log_tflite_use(file, is_int8);
  return path;
}

}  // namespace trainhost
