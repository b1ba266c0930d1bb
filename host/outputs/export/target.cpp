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
#include "model/quantized_rewrite.hpp"
#include "outputs/export/c_features.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// More constants than this take long to compile, and fit no microcontroller.
constexpr uint64_t kMostCompiledBytes = uint64_t{8} << 20U;

// The stack that is allowed for the calls into <math.h> and software floating point, and for all of
// it where no compiler says.
constexpr uint64_t kLibraryStackBytes = 256;
constexpr uint64_t kEstimatedStackBytes = 1024;
// Another program links the sections in another order.
constexpr uint64_t kAlignmentBytes = 32;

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
    device.as_map(std::vector<std::string>{"cpu", "clock", "flash", "ram"});
    if (const Setting* cpu = device.find("cpu"))
      target.core = core_named(cpu->as_choice(core_names()));
    if (const Setting* clock = device.find("clock")) target.hertz = clock->as_hertz();
    if (const Setting* flash = device.find("flash"); flash != nullptr && !target.flash)
      target.flash = flash->as_bytes();
    if (const Setting* ram = device.find("ram"); ram != nullptr && !target.ram)
      target.ram = ram->as_bytes();
    return;
  }
  if ((target.flash && target.ram) || !config.target_check) return;
  config.reject("common.target_device",
                fmt::format("{} is not known. For a chip that is not TI's, leave this out, since "
                            "it brings ModelZoo's defaults, and set target_cpu, target_flash and "
                            "target_ram. For another of TI's, add the last two, or {}",
                            quote(config.target_device), suggest(config.target_device, names)));
}

std::vector<std::string> cpu_flags(const Core& core) {
  std::vector<std::string> flags{fmt::format("-mcpu={}", core.name), "-mthumb"};
  // GCC knows the M85 from its version 13, and gives it the M55's instructions.
  if (core.kernels == Kernels::helium) flags[0] = "-mcpu=cortex-m55";
  if (!core.fpu.empty())
    flags.insert(flags.end(), {"-mfloat-abi=hard", fmt::format("-mfpu={}", core.fpu)});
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
  Footprint build(std::vector<std::string> arguments, const std::string& product) {
    for (const std::string& flag : cpu_flags(target_.core)) arguments.push_back(flag);
    arguments.insert(arguments.end(), {"-std=c99", "-Os", "-o", product});
    run(target_.compiler, arguments);
    std::string name = target_.compiler.filename();
    name = name.substr(0, name.rfind("gcc")) + "size";
    std::istringstream lines(run(target_.compiler.parent_path() / name, {"-A", product}));
    Footprint sizes;
    initial_values = 0;
    for (std::string line; std::getline(lines, line);) {
      std::string section;
      uint64_t bytes = 0;
      std::istringstream(line) >> section >> bytes;
      if (section.starts_with(".text")) sizes.code += bytes;
      if (section.starts_with(".rodata") || section.starts_with(".ARM.ex"))
        sizes.read_only += bytes;
      if (section.starts_with(".data") || section.starts_with(".bss")) sizes.read_write += bytes;
      if (section.starts_with(".data")) initial_values += bytes;
    }
    return sizes;
  }

  fs::path folder;
  uint64_t initial_values = 0;  // of what was built last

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

void compile(const CProgram& program, const Target& target, TargetSizes& sizes) {
  Workshop workshop(target);
  for (const auto& [name, text] : program.files())
    replace_file(workshop.folder / name, text, Durability::unsynced);
  std::vector<std::string> linked{"-lm", "--specs=nano.specs", "-nostartfiles",
                                  "-Wl,--gc-sections,-e,model_run"};
  for (const char* name : {"features", "answers", "labels", "resample", "intervals", "push"})
    linked.push_back(fmt::format("-Wl,-u,model_{}", name));
  const auto object = [&](const std::string& name) {
    linked.insert(linked.begin(), name + ".o");
    return workshop.build({"-c", "-fstack-usage", name + ".c"}, name + ".o");
  };
  TargetSizes measured{object("model"), object("features"), {}, {}, 0, sizes.buffers, 0,
                       false,           sizes.unlinked};
  if (program.stream) measured.stream = object("stream");
  const Footprint all = workshop.build(linked, "all.elf");
  for (uint64_t Footprint::* part :
       {&Footprint::code, &Footprint::read_only, &Footprint::read_write}) {
    const uint64_t own = measured.model.*part + measured.features.*part + measured.stream.*part;
    measured.libraries.*part = all.*part - std::min(all.*part, own);
  }
  measured.flash_overhead = workshop.initial_values + kAlignmentBytes;
  measured.stack =
      kLibraryStackBytes + stack_in(workshop.folder / "stream.su") +
      std::max(stack_in(workshop.folder / "model.su"), stack_in(workshop.folder / "features.su"));
  sizes = measured;
}

// What the caller holds, in the way of calling that needs least.
int64_t buffer_bytes(const Exported& model, const CProgram& program, int char_bytes) {
  if (program.stream) return program.stream->state_bytes;
  const int64_t results = 4 * (model.output_size() + model.answers());
  if (program.takes_pixels) return results + (model.input_size() * char_bytes);
  // A series that is stretched is recorded first, in about as many rows.
  const int64_t copies = model.fitted.input_kind == "series" ? 2 : 1;
  return results +
         (4 * ((copies * model.fitted.channels * RawShape(model).rows()) + model.input_size()));
}

Firmware measure(const Exported& model, const Target& target, const Build& build) {
  Firmware firmware{build, c_program(model, build), {}};
  const CProgram& program = firmware.program;
  TargetSizes& sizes = firmware.sizes;
  const int char_bytes = target.core.char_bytes;
  sizes.model = program.model.footprint(char_bytes);
  sizes.features = program.features.footprint(char_bytes);
  if (program.stream) sizes.stream = program.stream->unit.footprint(char_bytes);
  sizes.buffers = buffer_bytes(model, program, char_bytes);
  sizes.stack = kEstimatedStackBytes;
  if (has_cepstra(model)) sizes.unlinked = spectrogram_bytes(model);
  if (target.compiler.empty() || sizes.model.read_only > kMostCompiledBytes) return firmware;
  try {
    compile(program, target, sizes);
  } catch (const std::exception& error) {
    logger().warn("{} cannot build the model, so its code is estimated: {}",
                  target.compiler.string(), error.what());
  }
  return firmware;
}

}  // namespace

bool has_target(const TargetSettings& config) {
  return !config.target_device.empty() || config.target_flash || config.target_ram ||
         config.target_cpu != "auto" || config.target_clock || config.target_latency;
}

Target describe_target(const TargetSettings& config) {
  Target target{config.target_device,
                core_named("cortex-m4"),
                config.target_flash,
                config.target_ram,
                config.target_latency,
                0,
                {}};
  if (!config.target_device.empty()) read_device(config, target);
  target.has_own_buffers = !target.name.empty() && !config.target_ram;
  if (config.target_cpu != "auto") target.core = core_named(config.target_cpu);
  target.hertz =
      config.target_clock.value_or(target.hertz > 0 ? target.hertz : target.core.usual_hertz);
  if (!target.core.is_arm() || lowercase(config.target_compiler) == "none") return target;
  const bool is_named = config.target_compiler != "auto";
  target.compiler = find_program(is_named ? config.target_compiler : "arm-none-eabi-gcc");
  if (is_named && target.compiler.empty())
    config.reject("common.target_compiler", "there is no such program; correct it, or write none");
  return target;
}

Firmware firmware_for(const Exported& model, const Target& target, bool may_save_flash) {
  Firmware best = measure(model, target, {target.core});
  if (!is_quantized(model.network.program)) return best;
  const auto excess = [&] {
    return static_cast<int64_t>(best.sizes.ram() -
                                std::min(best.sizes.ram(), target.ram.value_or(UINT64_MAX)));
  };
  // First only the layers that are too large by themselves give way, and then all. A model that
  // does not fit even so keeps its speed.
  const auto arena = static_cast<int64_t>(best.sizes.model.read_write);
  for (const int64_t most : {arena - excess(), int64_t{0}}) {
    if (excess() == 0 || excess() >= arena) break;
    Firmware smaller = measure(model, target, {target.core, most});
    if (smaller.sizes.ram() <= target.ram) best = std::move(smaller);
  }
  const uint64_t flash = target.flash.value_or(UINT64_MAX);
  if (!may_save_flash || best.sizes.flash() <= flash || target.core.kernels == Kernels::portable)
    return best;
  Firmware smaller = measure(model, target, {target.core, best.build.most_arena_bytes, true});
  return smaller.sizes.flash() <= flash ? smaller : best;
}

}  // namespace trainhost
