#include "session/conversion.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/random.hpp"
#include "config/yaml.hpp"
#include "session/library_call.hpp"
#include "store/model_file.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMadeUpSamples = 8;

// A regression, whose outputs have no meaning that would change them.
constexpr const char* kConversionConfig = R"(
common: {task_type: regression}
dataset: {split_factor: [1, 0, 0], channels_last: false, normalize: none, reading: plain}
model: {layout: channels_first}
training: {training_epochs: 0, batch_size: 2}
)";

class ScratchFolder {
 public:
  ScratchFolder() : path(std::filesystem::temp_directory_path() / "trainhost-XXXXXX") {
    if (mkdtemp(path.data()) == nullptr) reject("{}: cannot be made; set TMPDIR", path);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code left;
    std::filesystem::remove_all(path, left);
  }

  std::string path;
};

}  // namespace

// It is a run of no epochs on made-up samples, which also give the C its self-test.
std::filesystem::path convert_model_file(const std::filesystem::path& file, ExportFormat format,
                                         const ExportOptions& asked, const Options& options,
                                         const std::vector<std::string>& overrides) {
  if (asked.output.empty())
    reject("{}: is a model and no run, so its export needs --output", file.string());
  const std::optional<ImportedModel> model =
      library_call(options, [&] { return read_model_file(file, std::nullopt); });
  if (!model)
    reject("{}: has free sizes besides the batch's; export it with those fixed", file.string());
  Random random(0, Random::Purpose::generated_data, 0);
  std::vector<float> x;
  for (int64_t sample = 0; sample < kMadeUpSamples; ++sample) {
    for (const ImportedModel::Input& input : model->inputs) {
      for (int64_t i = 0; i < sdk::element_count(input.shape); ++i)
        x.push_back(input.is_integer ? static_cast<float>(random.below(2))
                                     : static_cast<float>(random.uniform()));
    }
  }
  sdk::Shape shape = model->inputs[0].shape;
  if (model->inputs.size() > 1 || shape.empty() || shape.size() > 3)
    shape = {std::ssize(x) / kMadeUpSamples};
  shape.insert(shape.begin(), kMadeUpSamples);
  const sdk::Program& program = model->network.program;
  const int64_t outputs = sdk::element_count(program.values[program.outputs[0]].shape);
  const std::vector<float> y(kMadeUpSamples * outputs);

  const ScratchFolder scratch;
  Options silent = options;
  silent.on_message = [](const std::string& /*text*/, bool /*is_warning*/) {};
  const RunResult run =
      Session(Yaml{kConversionConfig},
              Arrays{{shape, std::span<const float>(x)},
                     Array{{kMadeUpSamples, outputs}, std::span(y)}},
              silent)
          .train({.output = scratch.path, .overrides = {"model.path=" + yaml_text(file.string())}});
  return TrainedModel(run.folder, options, false, overrides).export_model(format, asked);
}

}  // namespace trainhost
