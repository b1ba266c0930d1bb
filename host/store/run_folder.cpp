#include "store/run_folder.hpp"

#include <fnmatch.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <fstream>
#include <set>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "data/download.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLogHeading = "# The log of a trainhost run\n";
constexpr std::string_view kTimeField = "{date-time}";

// None of a folder that cannot be read.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code unreadable;
  return {fs::directory_iterator(folder, unreadable), fs::directory_iterator()};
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

std::string dataset_name(const DataSettings& config) {
  if (!config.dataset_name.empty()) return config.dataset_name;
  if (config.synthetic) return "generated";
  if (config.input_data_path == kInMemory) return "arrays";
  const fs::path path = is_url(config.input_data_path.string())
                            ? fs::path(file_name_of_url(config.input_data_path.string()))
                            : config.input_data_path;
  return (path.has_filename() ? path : path.parent_path()).stem().string();
}

// The newest of the runs that `name` has made under `parent`, whatever their time and number. Empty
// if none.
fs::path newest_run(const fs::path& parent, std::string name) {
  for (const char* special : {"\\", "*", "?", "["})
    replace_all(name, special, std::string("\\") + special);
  fill_in(name, kTimeField, std::string(8, '?') + "-" + std::string(6, '?'));
  std::vector<fs::path> found{parent};
  for (const fs::path& part : fs::path(name)) {
    std::vector<fs::path> inner;
    for (const fs::path& folder : found) {
      for (const fs::path& entry : entries_of(folder)) {
        const auto fits = [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), entry.filename().c_str(), 0) == 0;
        };
        if (fits(part) || fits(part.string() + "-[0-9]")) inner.push_back(entry);
      }
    }
    found = std::move(inner);
  }
  std::erase_if(found, [](const fs::path& path) { return !RunFolder{path}.holds_run(); });
  return found.empty() ? fs::path() : std::ranges::max(found);
}

// Adds those of these files that trainhost wrote, and then their folders. No link is followed.
void add_written_sources(const fs::path& folder, const std::string& names,
                         std::vector<fs::path>& all) {
  std::set<fs::path, std::greater<>> folders;
  for (const std::string& name : words_of(names)) {
    std::vector<fs::path> above{folder};
    for (const fs::path& part : fs::path(name).parent_path()) above.push_back(above.back() / part);
    std::error_code unreadable;
    if (std::ranges::any_of(above,
                            [&](const fs::path& each) { return fs::is_symlink(each, unreadable); }))
      continue;
    if (!is_written_by_trainhost(folder / name)) continue;
    all.push_back(folder / name);
    folders.insert(above.begin(), above.end());
  }
  all.insert(all.end(), folders.begin(), folders.end());
}

}  // namespace

bool is_written_by_trainhost(const fs::path& file) {
  std::error_code unreadable;
  std::string first_line;
  if (fs::is_regular_file(file, unreadable)) std::getline(std::ifstream(file), first_line);
  return first_line.find("Written by trainhost") != std::string::npos;
}

bool RunFolder::holds_run() const {
  std::string start(kLogHeading.size(), ' ');
  std::ifstream(log()).read(start.data(), std::ssize(start));
  return start == kLogHeading || (is_present(checkpoint()) && is_present(sources()));
}

fs::path RunFolder::new_event_file() const {
  return path / fmt::format("events.out.tfevents.{:.6f}.trainhost", unix_time());
}

std::vector<fs::path> RunFolder::event_files() const {
  std::vector<fs::path> found = entries_of(path);
  std::erase_if(found, [](const fs::path& file) {
    return fnmatch("events.out.tfevents.*.trainhost", file.filename().c_str(), 0) != 0;
  });
  return found;
}

std::vector<fs::path> NpuFolder::own_files() const {
  std::vector<fs::path> own;
  std::error_code unreadable;
  if (fs::is_symlink(path, unreadable) || fs::is_symlink(golden_vectors(), unreadable)) return own;
  for (const fs::path& file : {onnx(), class_names(), test_vectors(), input_config()}) {
    // An ONNX file starts with its producer's name.
    std::string first_line;
    std::ifstream stream(file);
    std::getline(stream, first_line);
    if (first_line.find(file == onnx() ? "trainhost" : "Written by trainhost") != std::string::npos)
      own.push_back(file);
  }
  if (!own.empty()) own.insert(own.end(), {golden_vectors(), path});
  return own;
}

std::vector<fs::path> RunFolder::exports() const {
  std::vector<fs::path> all{quantized_weights(), onnx(), float_onnx(), tflite(), float_tflite()};
  for (const fs::path& file : npu().own_files()) all.push_back(file);
  add_written_sources(
      c_sources(), "model.h model.c features.c stream.c self_test.c CMakeLists.txt example/main.c",
      all);
  const std::string sources = "src/model.h src/model.c src/features.c src/stream.c ";
  add_written_sources(path / "arduino", sources + "library.properties examples/Run/Run.ino", all);
  add_written_sources(path / "zephyr",
                      sources +
                          "CMakeLists.txt Kconfig zephyr/module.yml sample/CMakeLists.txt "
                          "sample/prj.conf sample/src/main.c sample/src/self_test.c",
                      all);
  return all;
}

std::vector<fs::path> RunFolder::search_files() const {
  std::vector<fs::path> all{search()};
  std::error_code unreadable;
  for (const fs::path& file :
       fs::is_symlink(trials(), unreadable) ? std::vector<fs::path>() : entries_of(trials())) {
    if (file.extension() == ".cbor" || file.native().ends_with(".cbor.trainhost.partial"))
      all.push_back(file);
  }
  all.push_back(trials());
  return all;
}

std::vector<fs::path> RunFolder::files() const {
  // In this order, what a crash leaves of a run that is being removed is never taken for a whole
  // one.
  std::vector<fs::path> all{summary(),    previous_checkpoint(),
                            checkpoint(), best_weights(),
                            metrics(),    config(),
                            sources(),    plot(),
                            report(),     trace(),
                            mlflow(),     sweep(),
                            examples(),   splits(),
                            folds(),      imported_model()};
  for (const fs::path& file : exports()) all.push_back(file);
  for (const fs::path& file : event_files()) all.push_back(file);
  for (const fs::path& file : search_files()) all.push_back(file);
  // The stage's folder comes after its files, since it can be removed once it is empty.
  if (is_present(quantization().path)) {
    for (const fs::path& file : quantization().files()) all.push_back(file);
    all.push_back(quantization().path);
  }
  return all;
}

void remove_run(const RunFolder& run) {
  if (!run.holds_run()) return;
  std::error_code absent;
  for (const fs::path& file : run.files()) fs::remove(file, absent);
  fs::remove(run.log(), absent);
  fs::remove(run.path, absent);
}

fs::path weights_path(const fs::path& run_or_file) {
  std::error_code unreadable;
  return fs::is_directory(run_or_file, unreadable) ? RunFolder{run_or_file}.best_weights()
                                                   : run_or_file;
}

RunDestination::RunDestination(const fs::path& projects_path, const std::string& run_name,
                               const DataSettings& data, const std::string& model_name,
                               const std::string& output, IfTaken if_taken)
    : folder_{output}, if_taken_(if_taken) {
  if (output.empty()) {
    const fs::path parent = projects_path / dataset_name(data) / "run";
    std::string name = run_name;
    fill_in(name, "{model_name}", model_name);
    if (if_taken == IfTaken::resume && name.find(kTimeField) != std::string::npos)
      folder_.path = newest_run(parent, name);
    if (folder_.path.empty()) {
      is_timestamped_ = fill_in(name, kTimeField, timestamp());
      folder_.path = parent / name;
    }
  }
  if (!is_timestamped_) check_free();
}

void RunDestination::lock_log(std::FILE* log) {
  lock_.reset(log);
  if (flock(fileno(log), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) {
    reject("{}: another run is using this folder; wait for it, or choose another with --output",
           folder_.path.string());
  }
  logger().warn("{}: cannot be locked ({}), so do not start a second run in it",
                folder_.path.string(), std::strerror(errno));
}

void RunDestination::check_free() {
  // NFS locks only a file that is open for writing, but a finished run may be read-only.
  std::FILE* log = std::fopen(folder_.log().c_str(), "r+e");
  if (log == nullptr) log = std::fopen(folder_.log().c_str(), "re");
  if (log != nullptr) lock_log(log);
  if (folder_.holds_run()) {
    if (if_taken_ == IfTaken::refuse) {
      reject(
          "{}: holds a run already; choose another folder with --output, or add --resume or "
          "--overwrite",
          folder_.path.string());
    }
    if (log == nullptr) create_log();  // for a run that was copied without it
    return;
  }
  std::vector<fs::path> files = folder_.files();
  std::error_code absent;
  if (!fs::is_empty(folder_.log(), absent)) files.push_back(folder_.log());
  for (const fs::path& file : files) {
    if (is_present(file)) {
      reject("{}: a run would replace this file; choose another folder with --output",
             file.string());
    }
  }
}

bool RunDestination::holds(const fs::path& file) const {
  return std::ranges::any_of(folder_.files(), [&](const fs::path& own) {
    std::error_code absent;
    return fs::equivalent(own, file, absent);
  });
}

bool RunDestination::create_log() {
  std::error_code error;
  fs::create_directories(folder_.path, error);
  std::FILE* log = error ? nullptr : std::fopen(folder_.log().c_str(), "wxe");
  if (log == nullptr && !error && errno == EEXIST) return false;
  if (log == nullptr) {
    reject("{}: the run folder cannot be written: {}; choose another with --output",
           folder_.path.string(), error ? error.message() : std::strerror(errno));
  }
  lock_log(log);
  return true;
}

const RunFolder& RunDestination::claim() {
  if (lock_ == nullptr && !is_timestamped_) check_free();
  if (lock_ != nullptr && if_taken_ == IfTaken::overwrite) {
    std::error_code unwritable;  // the first write reports that
    for (const fs::path& file : folder_.files()) fs::remove(file, unwritable);
    fs::resize_file(folder_.log(), 0, unwritable);
  }
  const std::string first = folder_.path;
  for (int number = 2; lock_ == nullptr && !create_log(); ++number) {
    if (!is_timestamped_)
      reject("{}: another run is using this folder; choose another with --output", first);
    folder_.path = fmt::format("{}-{}", first, number);
  }
  std::error_code unreadable;
  if (fs::is_empty(folder_.log(), unreadable)) OutputFile(folder_.log()).append(kLogHeading);
  return folder_;
}

}  // namespace trainhost
