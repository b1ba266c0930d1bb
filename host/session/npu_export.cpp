#include "session/npu_export.hpp"

#include <algorithm>
#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/generated_examples.hpp"
#include "outputs/export/npu/firmware.hpp"
#include "outputs/export/npu/graph.hpp"
#include "outputs/export/npu/rules.hpp"
#include "outputs/export/onnx.hpp"
#include "session/announcements.hpp"
#include "session/exports.hpp"
#include "session/inference.hpp"

namespace trainhost {
namespace {

// One CPU scores the form, after a training that may have had many GPUs.
constexpr size_t kMostNpuSamples = 10'000;

std::vector<float> npu_inputs(const NpuForm& form, std::vector<float> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = static_cast<float>(form.inputs.restored(inputs[i], i % form.inputs.scale.size()));
  return inputs;
}

void log_npu_findings(const NpuReview& review) {
  const char* lead = "npu";
  for (const std::string& line : npu_findings(review))
    logger().info("{:<9}{}", std::exchange(lead, ""), line);
}

// A run's folder may have come from anyone, so no link in it leads a file elsewhere.
void check_npu_paths(const NpuFolder& folder, const ExportOptions& asked,
                     const std::map<std::filesystem::path, std::string>& texts) {
  std::error_code unreadable;
  for (const std::filesystem::path& path : {folder.path, folder.golden_vectors()}) {
    if (asked.output.empty() && std::filesystem::is_symlink(path, unreadable))
      reject("{}: is a link; remove it, or export with --output", path.string());
  }
  std::vector files{folder.onnx()};
  for (const auto& [path, text] : texts) files.push_back(path);
  for (const std::filesystem::path& file : files) {
    if (is_present(file) && !asked.overwrites)
      reject("{}: exists already; export with another --output, or with --overwrite",
             file.string());
  }
}

void write_npu_folder(const NpuFolder& folder, const Exported& model, const NpuForm& form,
                      Examples examples, Inference& inference, const ExportOptions& asked) {
  if (!asked.embeds_samples) examples = generate_examples(model, examples);
  examples.inputs = npu_inputs(form, std::move(examples.inputs));
  std::map<std::filesystem::path, std::string> texts{
      {folder.test_vectors(),
       npu_test_vectors(model, form, examples, inference.outputs_for(examples.inputs))},
      {folder.input_config(), npu_input_config(model, form)}};
  if (model.config.task.predicts_labels()) texts[folder.class_names()] = npu_class_names(model);
  check_npu_paths(folder, asked, texts);
  std::error_code error;  // the first write reports that
  std::filesystem::create_directories(folder.golden_vectors(), error);
  const bool is_named = !asked.output.empty();
  write_onnx_graph(folder.onnx(), npu_graph(form), is_named ? Links::followed : Links::replaced);
  for (const auto& [path, text] : texts)
    is_named ? write_output(path, text) : replace_file(path, text);
  logger().info("wrote the model for TI's NPU to {}", folder.path.string());
  for (const std::string& text : form.left_to_firmware)
    logger().warn("{}: {}", folder.onnx().string(), text);
}

Scores score_npu_form(const Exported& model, const NpuForm& form, const Dataset& dataset,
                      std::span<const Window> windows, Inference& inference) {
  const std::unique_ptr<Scorer> scorer = make_scorer(model.config, dataset, model.calibration);
  const size_t count = std::min(windows.size(), kMostNpuSamples);
  std::vector<float> input(model.input_size());
  for (size_t i = 0; i < count; ++i) {
    const Window& window = windows[i * windows.size() / count];
    int64_t label = 0;
    dataset.gather(std::span(&window, 1), input.data(), &label);
    std::vector<float> output = inference.outputs_for(npu_inputs(form, input));
    for (size_t k = 0; k < output.size(); ++k)
      output[k] = static_cast<float>((output[k] - form.outputs.offset[k]) / form.outputs.scale[k]);
    scorer->add({window, input, output});
  }
  return scorer->scores();
}

}  // namespace

void announce_npu(const Setup& setup) {
  const NpuReview review = review_for_npu(setup.model, setup.config);
  if (review.obstacle.empty()) return log_npu_findings(review);
  logger().warn("{}", npu_findings(review)[0]);
}

Json save_npu(const RunFolder& folder, const Quantized& quantized, Stage& stage, Options options) {
  const NpuReview review = review_for_npu(quantized.network.program);
  Json json = npu_json(review);
  if (!review.obstacle.empty()) return json;
  const Dataset& dataset = stage.setup.dataset;
  const Exported model{stage.config, dataset, quantized.network, quantized.calibration};
  options.backend = "auto";  // the CPU, whose floats are exact for these whole numbers
  try {
    const NpuForm form = npu_form(model);
    Inference inference(form.network, stage.config, options);
    write_npu_folder(folder.npu(), model, form, dataset.examples, inference, {});
    const char* split = stage.summary.test ? "test" : "validation";
    const std::vector<Window>& windows =
        stage.summary.test ? dataset.test : stage.validation.held_out.validation;
    if (windows.empty()) return json;
    const Scores scores = score_npu_form(model, form, dataset, windows, inference);
    json[split] = scores_json(scores, false);
    logger().info("{}, NPU form:  {}  ({} samples)", split, describe_test(json[split]),
                  format_count(scores.samples));
  } catch (const Failure& failure) {
    logger().warn("there is no model for TI's NPU: {}", failure.what());
    stage.summary.not_run.emplace_back("npu");
  }
  return json;
}

std::filesystem::path export_npu(const StoredRun& run, const ExportOptions& asked,
                                 const Options& options) {
  if (!is_quantized(run.network.program)) {
    reject(
        "TI's NPU takes a quantized model, and this one is in floats; export a run that has "
        "training.quantization: 2, without --float");
  }
  const NpuReview review = review_for_npu(run.network.program);
  if (!review.obstacle.empty())
    reject("{}: {}; export it as onnx or c", run.folder.path.string(), review.obstacle);
  const Exported model{run.config, run.model.fitted, run.network, run.model.calibration};
  const Examples examples = fitting_examples(run, model);
  const NpuFolder folder = asked.output.empty() ? run.folder.npu() : NpuFolder{asked.output};
  const NpuForm form = npu_form(model);
  Inference inference(form.network, run.config, options);
  write_npu_folder(folder, model, form, examples, inference, asked);
  log_npu_findings(review);
  return folder.path;
}

}  // namespace trainhost
