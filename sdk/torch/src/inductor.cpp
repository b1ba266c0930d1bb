#include <ATen/Parallel.h>
#include <c10/util/hash.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/version.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/backends.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "inductor_helper.hpp"
#include "python.hpp"
#include "recording.hpp"

namespace trainhost::kit {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  for (const auto& [name, below] : {std::pair{"TRAINHOST_CACHE", "inductor"},
                                    {"XDG_CACHE_HOME", "trainhost/inductor"},
                                    {"HOME", ".cache/trainhost/inductor"}}) {
    const std::string_view folder = sdk::text_of(std::getenv(name));
    if (!folder.empty()) return fs::absolute(folder) / below;
  }
  throw sdk::Error(TH_INVALID, "there is no home folder to cache packages in; set TRAINHOST_CACHE");
}

// A folder for one compilation, so that runs at the same time never see half a package.
class Workshop {
 public:
  explicit Workshop(const fs::path& package)
      : path_(package.string() + "." + std::to_string(std::random_device()())) {
    fs::create_directories(path_);
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

void build_package(const fs::path& package, const std::string& recording,
                   std::vector<std::string> settings) {
  const Workshop workshop(package);
  const fs::path source = workshop.path() / "step.json";
  const fs::path built = workshop.path() / "step.pt2";
  if (!(std::ofstream(source) << recording << std::flush)) {
    throw sdk::Error(TH_INTERNAL, source.string() + " cannot be written");
  }
  settings.insert(settings.begin(), {source.string(), built.string()});
  run_python(kInductorHelper, settings, fs::path(package).replace_extension(".log"));
  fs::rename(built, package);
}

StepFunction load_package(const fs::path& package, const std::vector<at::Tensor>& tensors) {
  const auto loader = std::make_shared<torch::inductor::AOTIModelPackageLoader>(
      package.string(), "model", /*run_single_threaded=*/true, /*num_runners=*/1,
      tensors[0].device().index());
  return [loader, tensors] { loader->run(tensors); };
}

}  // namespace

StepCompiler inductor(const Target& target, const sdk::CompileOptions& options,
                      const sdk::Host& host) {
  const auto compile = [=](const StepFunction& step, const std::vector<at::Tensor>& tensors) {
    const std::string recording = to_json(record(step, tensors));
    const std::vector<std::string> settings{
        TORCH_VERSION, options.precision.precision,
        options.mode == "max-autotune" ? options.mode : "default",
        std::to_string(target.device.is_cpu() ? at::get_num_threads() : 1)};
    std::string key = recording + kInductorHelper + target.identity;
    for (const std::string& setting : settings) key += "\n" + setting;
    const fs::path package = cache_folder() / (c10::sha1(key).str() + ".pt2");

    if (fs::exists(package)) {
      try {
        StepFunction cached = load_package(package, tensors);
        host.report_metric("inductor_compilations", 0);
        return cached;
      } catch (const std::exception&) {
        host.log(TH_LOG_WARNING, package.string() + " cannot be loaded; compiling it again");
      }
    }
    host.log(TH_LOG_INFO, "compiling the step with Inductor; later runs reuse the result");
    build_package(package, recording, settings);
    host.report_metric("inductor_compilations", 1);
    return load_package(package, tensors);
  };
  return {"inductor", compile};
}

}  // namespace trainhost::kit
