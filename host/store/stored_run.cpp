#include "store/stored_run.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/log.hpp"
#include "base/url.hpp"
#include "data/corpus.hpp"
#include "data/memory.hpp"
#include "model/quantized_rewrite.hpp"
#include "store/migration.hpp"
#include "store/records.hpp"

namespace trainhost {
namespace {

Config stored_config(const RunFolder& folder, bool wants_float,
                     std::span<const std::string> overrides) {
  if (!is_present(folder.config()) || !is_present(folder.best_weights()))
    reject(
        "{}: holds no trained model; give a run's folder, which has config.yaml and "
        "best.safetensors",
        folder.path.string());
  Config config = load_config(folder.config(), overrides);
  const bool is_quantized = !wants_float && is_present(folder.quantized_weights());
  config.model_path = is_quantized ? folder.quantized_weights() : folder.best_weights();
  config.init_from.clear();
  adopt_preprocessing(config, config.model_path);
  config.choose("dataset.reading", "inferred");
  config.choose(feature_key("season"), "1");
  if (!is_finished(read_json_file(folder.summary()))) {
    logger().warn("{}: has not finished, so these are its best {}weights so far",
                  folder.path.string(), is_quantized ? "" : "float ");
  }
  return config;
}

// Without all that is for training alone, and with the sizes that training left to its data.
DataSettings reading_config(DataSettings config, const Data& data, const Fitted& fitted,
                            const sdk::Shape& input) {
  config.scores_only = true;
  config.test_data = path_of(data);
  config.memory = &data;
  config.synthetic.reset();
  config.augmenters.reset();
  config.gain_variations.reset();
  config.augmentation_transform.clear();
  config.perturbs = false;
  config.cache = false;
  config.folds = 0;
  if (fitted.input_kind == "image") {
    config.trained_image_channels = input.at(0);
    config.image_height = input.at(1);
    config.image_width = input.at(2);
  }
  return config;
}

}  // namespace

void save_examples(const RunFolder& folder, const Examples& examples) {
  const auto rows = [&](const char* name, const std::vector<float>& values) {
    return float_source(name, {examples.count, std::ssize(values) / examples.count}, values);
  };
  write_tensor_file(folder.examples(),
                    {{"trainhost.format_version", std::to_string(kFormatVersion)}},
                    {rows("raw", examples.raw), rows("inputs", examples.inputs)});
}

StoredRun::StoredRun(const std::filesystem::path& run, bool wants_float,
                     std::span<const std::string> overrides)
    : folder{run},
      config(stored_config(folder, wants_float, overrides)),
      model(config),
      network(model.network(config)) {}

std::string describe_data(const Data& data) {
  const auto* path = std::get_if<std::filesystem::path>(&data);
  return path != nullptr ? without_secrets(path->string()) : kMemoryName;
}

Dataset StoredRun::load(const Data& data, bool has_answers) {
  const auto* path = std::get_if<std::filesystem::path>(&data);
  if (path != nullptr && !is_url(path->string()) && !is_present(*path))
    reject("{}: does not exist; give a file or a folder of data", path->string());
  config.predicts.reset();
  const Fitted& fitted = model.fitted;
  const sdk::Shape& input = network.program.values[network.program.inputs[0]].shape;
  DataSettings reading = reading_config(config, data, fitted, input);
  Fitted known = fitted;
  if (!has_answers) {
    reading.predicts = config.predicts =
        KnownInput{fitted.channels, fitted.channel_names, fitted.answer_columns,
                   input.size() == 1 && !is_framed(config), config.task};
    reading.task = unanswered_task();  // the task whose data needs no answers
    reading.anomaly_unit = "frame";
    reading.offset = 0;
    known.target_names.clear();
  }
  Dataset dataset = load_dataset(reading, &known);
  if (dataset.sample_shape != input) {
    reject("{}: gives samples of {}, but the model takes {}; give it data like its training data",
           describe_data(data), sdk::describe(dataset.sample_shape), sdk::describe(input));
  }
  if (has_answers) return dataset;
  dataset.task = config.task;
  dataset.target_names = fitted.target_names;
  dataset.answers = count_answers(config, fitted, input);
  dataset.blank_answers();
  return dataset;
}

void StoredRun::announce() const {
  logger().info("model    {} ({})", model.path.string(),
                is_quantized(network.program) ? "quantized" : "float");
  if (needs_calibration(config) && model.calibration.empty())
    logger().warn("{}: has no {} for these keys, so none is applied", model.path.string(),
                  config.conformal ? "conformal widening" : "threshold");
}

Examples StoredRun::examples() const {
  const std::string name = folder.examples().string();
  if (!is_present(name))
    reject("{}: is missing, and the golden vectors are made from it; copy the whole run", name);
  const TensorFile file = read_tensor_file(name);
  check_format(file, name);
  if (!file.tensors.contains("raw") || !file.tensors.contains("inputs"))
    reject("{}: is damaged; copy it again", name);
  const auto floats = [&](const char* tensor) {
    return file.tensors.at(tensor).floats().value_or(std::vector<float>());
  };
  return {file.tensors.at("raw").shape.at(0), floats("raw"), floats("inputs")};
}

}  // namespace trainhost
