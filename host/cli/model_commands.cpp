// The commands that are one call of the library.
#include <trainhost/search.hpp>
#include <trainhost/trained_model.hpp>

#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "config/yaml.hpp"
#include "session/conversion.hpp"

namespace trainhost {
namespace {

TrainedModel open_model(const Arguments& arguments) {
  return TrainedModel(arguments.file, arguments.options(), arguments.wants_float,
                      arguments.overrides);
}

// A run's own weights are no such file, and are exported through its folder.
bool is_model_file(const std::filesystem::path& path) {
  const std::string ending = lowercase(path.extension().string());
  std::error_code unreadable;
  return !std::filesystem::is_directory(path, unreadable) &&
         (ending == ".onnx" ||
          (ending == ".safetensors" && path.stem() != "best" && path.stem() != "quantized"));
}

void print_predictions(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() || std::fflush(stdout) != 0)
    fail(ExitCode::unexpected, "the predictions cannot be written; free some space");
}

}  // namespace

int train_command(const Arguments& arguments) {
  const RunResult result = Session(std::filesystem::path(arguments.file), arguments.options())
                               .train({.output = arguments.output,
                                       .overrides = arguments.overrides,
                                       .if_taken = arguments.if_taken(),
                                       .profile = arguments.profile,
                                       .catches_signals = true});
  return result.interrupt == 0 ? 0 : 128 + result.interrupt;
}

int auto_command(const Arguments& arguments) {
  const SearchArguments& given = arguments.search;
  const std::optional<double> seconds = parse_duration(given.time);
  if (!seconds) reject("--time is {}; give a duration such as 30s, 2min or 1h", quote(given.time));
  SearchOptions asked{{.output = arguments.output,
                       .overrides = arguments.overrides,
                       .if_taken = arguments.if_taken(),
                       .catches_signals = true},
                      given.target,
                      *seconds};
  if (given.candidates != 0) asked.candidates = given.candidates;
  for (const auto& [key, value] : {std::pair{"testing.test_data", given.test},
                                   {"common.target_flash", given.flash},
                                   {"common.target_ram", given.ram},
                                   {"common.target_latency", given.latency}}) {
    if (!value.empty()) asked.run.overrides.push_back(fmt::format("{}={}", key, yaml_text(value)));
  }
  const RunResult result =
      search(std::filesystem::path(arguments.file), std::nullopt, arguments.options(), asked);
  return result.interrupt == 0 ? 0 : 128 + result.interrupt;
}

int predict_command(const Arguments& arguments) {
  const std::string& output = arguments.output;
  if (output.empty() || is_stream(output)) set_verbosity("quiet");  // stdout may be the table's
  if (!output.empty() && is_present(output) && !is_stream(output) && !arguments.overwrite)
    reject("{}: exists already; choose another --output, or add --overwrite", output);
  std::optional<Replacement> file;  // opened late, so that bad data leaves a pipe unopened
  const int64_t count = open_model(arguments).write_predictions(
      std::filesystem::path(arguments.data), arguments.wants_future, [&](std::string_view text) {
        if (output.empty()) return print_predictions(text);
        if (!file) file.emplace(output, Links::followed);
        file->file().append(text);
      });
  if (!file) return 0;
  file->commit(Durability::synced);
  logger().info("wrote {} predictions to {}", format_count(count), output);
  return 0;
}

int evaluate_command(const Arguments& arguments) {
  if (arguments.json) set_verbosity("quiet");
  const std::filesystem::path data = arguments.data;
  const TrainedModel model = open_model(arguments);
  const std::string json = arguments.events.empty() ? model.evaluate(data)
                                                    : model.evaluate_stream(data, arguments.events);
  if (arguments.json) fmt::print("{}\n", json);
  return 0;
}

int export_command(const Arguments& arguments) {
  static const std::map<std::string, ExportFormat> formats{
      {"onnx", ExportFormat::onnx},     {"c", ExportFormat::c},
      {"tflite", ExportFormat::tflite}, {"arduino", ExportFormat::arduino},
      {"zephyr", ExportFormat::zephyr}, {"npu", ExportFormat::npu}};
  const auto format = formats.find(lowercase(arguments.format));
  if (format == formats.end())
    reject("export needs --format onnx, c, tflite, arduino, zephyr or npu");
  const ExportFormat chosen = format->second;
  const ExportOptions asked{arguments.output, arguments.overwrite, arguments.embeds_samples,
                            arguments.prefix};
  if (is_model_file(arguments.file)) {
    convert_model_file(arguments.file, chosen, asked, arguments.options(), arguments.overrides);
  } else {
    open_model(arguments).export_model(chosen, asked);
  }
  return 0;
}

}  // namespace trainhost
