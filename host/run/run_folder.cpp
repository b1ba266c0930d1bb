#include "run/run_folder.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "data/download.hpp"
#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

std::array<fs::path, 5> files_of(const RunFolder& folder) {
  return {folder.summary(), folder.best_weights(), folder.metrics(), folder.config(), folder.log()};
}

bool present(const fs::path& path) {
  std::error_code unreadable;  // creating the folder reports that
  return fs::exists(path, unreadable);
}

std::string timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", &local)};
}

bool fill_in(std::string& text, std::string_view field, const std::string& value) {
  const size_t at = text.find(field);
  if (at != std::string::npos) text.replace(at, field.size(), value);
  return at != std::string::npos;
}

std::string dataset_name(const Config& config) {
  if (!config.dataset_name.empty()) return config.dataset_name;
  if (config.synthetic) return "generated";
  const fs::path path = is_url(config.input_data_path.string())
                            ? fs::path(file_name_of_url(config.input_data_path.string()))
                            : config.input_data_path;
  return (path.has_filename() ? path : path.parent_path()).stem().string();
}

// The log is made first and exclusively, so it is the claim. False if it was there already.
bool create_log(const RunFolder& folder) {
  std::error_code error;
  fs::create_directories(folder.path, error);
  std::FILE* log = error ? nullptr : std::fopen(folder.log().c_str(), "wx");
  if (log != nullptr) return std::fclose(log) == 0;
  if (!error && errno == EEXIST) return false;
  reject("{}: the run folder cannot be written: {}; choose another with --output",
         folder.path.string(), error ? error.message() : std::strerror(errno));
}

}  // namespace

RunDestination::RunDestination(const Config& config, const std::string& model_name,
                               const std::string& output, bool overwrite)
    : path_(output), overwrite_(overwrite) {
  if (output.empty()) {
    std::string name = config.run_name;
    is_timestamped_ = fill_in(name, "{date-time}", timestamp());
    fill_in(name, "{model_name}", model_name);
    path_ = config.projects_path / dataset_name(config) / "run" / name;
  }
  if (!is_timestamped_) check_free();
}

void RunDestination::check_free() const {
  const RunFolder folder{path_};
  if (present(folder.log())) {
    if (overwrite_) return;
    reject("{}: holds a run already; choose another folder with --output, or add --overwrite",
           path_.string());
  }
  for (const fs::path& file : files_of(folder)) {
    if (present(file)) {
      reject("{}: a run would replace this file; choose another folder with --output",
             file.string());
    }
  }
}

bool RunDestination::holds(const fs::path& weights) const {
  std::error_code absent;
  return fs::equivalent(RunFolder{path_}.best_weights(), weights, absent);
}

RunFolder RunDestination::claim() const {
  RunFolder folder{path_};
  if (!is_timestamped_) check_free();
  if (!is_timestamped_ && overwrite_) {
    std::error_code absent;
    for (const fs::path& file : files_of(folder)) fs::remove(file, absent);
  }
  for (int number = 2; !create_log(folder); ++number) {
    if (!is_timestamped_) {
      reject("{}: another run is using this folder; choose another with --output", path_.string());
    }
    folder.path = fmt::format("{}-{}", path_.string(), number);
  }
  return folder;
}

}  // namespace trainhost
