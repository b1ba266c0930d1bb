#include "outputs/export/target.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>
#include <sstream>

#include "base/child_process.hpp"
#include "base/files.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// More constants than this take long to compile, and fit no microcontroller.
constexpr uint64_t kMostCompiledBytes = uint64_t{8} << 20U;

// The stack that is allowed for the calls into <math.h> and software floating point, and for all of
// it where no compiler says.
constexpr uint64_t kLibraryStackBytes = 256;
constexpr uint64_t kEstimatedStackBytes = 1024;

// Empty if it is neither a path nor on the PATH.
fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return access(name.c_str(), X_OK) == 0 ? fs::absolute(name) : "";
  for (const auto folder : std::views::split(sdk::text_of(std::getenv("PATH")), ':')) {
    fs::path path = fs::path(folder.begin(), folder.end()) / name;
    if (path.is_absolute() && access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

void read_device(const TargetSettings& config, Target& target) {
  const Setting table = read_yaml_file(installed_data("targets.yaml"));
  std::vector<std::string> names;
  for (const Setting& device : table.items) {
    names.push_back(device.key);
    if (lowercase(device.key) != lowercase(config.target_device)) continue;
    device.as_map(std::vector<std::string>{"cpu", "flash", "ram"});
    if (const Setting* cpu = device.find("cpu")) target.cpu = cpu->as_text();
    if (const Setting* flash = device.find("flash"); flash != nullptr && !target.flash)
      target.flash = flash->as_bytes();
    if (const Setting* ram = device.find("ram"); ram != nullptr && !target.ram)
      target.ram = ram->as_bytes();
    return;
  }
  if ((target.flash && target.ram) || !config.target_check) return;
  config.reject("common.target_device",
                fmt::format("{} is not known; give target_flash and target_ram, or {}",
                            quote(config.target_device), suggest(config.target_device, names)));
}

std::vector<std::string> cpu_flags(const std::string& cpu) {
  static const std::map<std::string, std::string> units{{"cortex-m4", "fpv4-sp-d16"},
                                                        {"cortex-m7", "fpv5-sp-d16"},
                                                        {"cortex-m33", "fpv5-sp-d16"},
                                                        {"cortex-m55", "auto"},
                                                        {"cortex-r5", "vfpv3-d16"}};
  std::vector<std::string> flags{"-mcpu=" + cpu, "-mthumb"};
  if (units.contains(cpu))
    flags.insert(flags.end(), {"-mfloat-abi=hard", "-mfpu=" + units.at(cpu)});
  return flags;
}

// A folder that is removed with it, and the tools that are run there.
class Workshop {
 public:
  explicit Workshop(const Target& target) : target_(target) {
    std::string name = fs::temp_directory_path() / "trainhost-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::runtime_error("no temporary folder can be made");
    folder = name;
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() {
    std::error_code left;
    fs::remove_all(folder, left);
  }

  // The sizes of what GCC makes with these arguments.
  Footprint build(std::vector<std::string> arguments, const std::string& product) const {
    for (const std::string& flag : cpu_flags(target_.cpu)) arguments.push_back(flag);
    arguments.insert(arguments.end(), {"-std=c99", "-Os", "-o", product});
    run(target_.compiler, arguments);
    std::string name = target_.compiler.filename();
    name = name.substr(0, name.rfind("gcc")) + "size";
    std::istringstream lines(run(target_.compiler.parent_path() / name, {"-A", product}));
    Footprint sizes;
    for (std::string line; std::getline(lines, line);) {
      std::string section;
      uint64_t bytes = 0;
      std::istringstream(line) >> section >> bytes;
      if (section.starts_with(".text")) sizes.code += bytes;
      if (section.starts_with(".rodata") || section.starts_with(".ARM.ex"))
        sizes.read_only += bytes;
      if (section.starts_with(".data") || section.starts_with(".bss")) sizes.read_write += bytes;
    }
    return sizes;
  }

  fs::path folder;

 private:
  std::string run(const fs::path& program, const std::vector<std::string>& arguments) const {
    const ChildResult result =
        run_child({.program = program, .arguments = arguments, .folder = folder, .timeout = 300});
    if (result.timed_out || result.exit_code != 0)
      throw std::runtime_error(result.timed_out ? "it takes too long"
                                                : result.errors.substr(0, 400));
    return result.output;
  }

  const Target& target_;
};

// The sum over a file's functions, from what -fstack-usage wrote. None is recursive, so no chain of
// calls takes more.
uint64_t stack_in(const fs::path& usage) {
  std::ifstream lines(usage);
  uint64_t total = 0;
  for (std::string line; std::getline(lines, line);)
    total += std::stoull(line.substr(line.find('\t') + 1));
  return total;
}

void compile(const Exported& model, const CUnit& network, const CUnit& features,
             const Target& target, TargetSizes& sizes) {
  const Workshop workshop(target);
  replace_file(workshop.folder / "model.h", c_header(model), Durability::unsynced);
  replace_file(workshop.folder / "model.c", network.text(), Durability::unsynced);
  replace_file(workshop.folder / "features.c", features.text(), Durability::unsynced);
  const Footprint own = workshop.build({"-c", "-fstack-usage", "model.c"}, "model.o");
  const Footprint front = workshop.build({"-c", "-fstack-usage", "features.c"}, "features.o");
  const Footprint all = workshop.build(
      {"model.o", "features.o", "-lm", "--specs=nano.specs", "-nostartfiles",
       "-Wl,--gc-sections,-e,model_run,-u,model_features,-u,model_answers,-u,model_labels",
       "-Wl,-u,model_resample,-u,model_intervals"},
      "all.elf");
  const auto rest = [&](uint64_t Footprint::* part) {
    return all.*part - std::min(all.*part, own.*part + front.*part);
  };
  sizes = {own,
           front,
           {rest(&Footprint::code), rest(&Footprint::read_only), rest(&Footprint::read_write)},
           sizes.buffers,
           kLibraryStackBytes + std::max(stack_in(workshop.folder / "model.su"),
                                         stack_in(workshop.folder / "features.su")),
           false};
}

}  // namespace

bool has_target(const TargetSettings& config) {
  return !config.target_device.empty() || config.target_flash || config.target_ram ||
         config.target_cpu != "auto";
}

Target describe_target(const TargetSettings& config) {
  Target target{config.target_device, "cortex-m4", config.target_flash, config.target_ram, {}};
  if (!config.target_device.empty()) read_device(config, target);
  if (config.target_cpu != "auto") target.cpu = config.target_cpu;
  if (!target.cpu.starts_with("cortex") || lowercase(config.target_compiler) == "none")
    return target;
  const bool is_named = config.target_compiler != "auto";
  target.compiler = find_program(is_named ? config.target_compiler : "arm-none-eabi-gcc");
  if (is_named && target.compiler.empty())
    config.reject("common.target_compiler", "there is no such program; correct it, or write none");
  return target;
}

TargetSizes measure_sizes(const Exported& model, const Target& target) {
  const CUnit network = c_model(model);
  const CUnit features = c_features(model);
  const int char_bytes = target.cpu == "c28x" ? 2 : 1;
  const int64_t buffers = (model.fitted.channels * RawShape(model).frame_size) +
                          model.input_size() + model.output_size() + model.answers() +
                          resampling_buffer(model);
  TargetSizes sizes{network.footprint(char_bytes),
                    features.footprint(char_bytes),
                    {},
                    buffers * sizeof(float),
                    kEstimatedStackBytes};
  if (target.compiler.empty() || sizes.model.read_only > kMostCompiledBytes) return sizes;
  try {
    compile(model, network, features, target, sizes);
  } catch (const std::exception& error) {
    logger().warn("{} cannot build the model, so its code is estimated: {}",
                  target.compiler.string(), error.what());
  }
  return sizes;
}

}  // namespace trainhost
