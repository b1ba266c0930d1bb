#include "config/programs.hpp"

#include <spdlog/spdlog.h>

#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr const char* kHowToAllow = "if you trust it, add --allow-programs";

bool lacks_say(const Config& config, const char* key, bool is_allowed) {
  return !is_allowed && !config.is_typed(key);
}

}  // namespace

void require_say(const Config& config, bool is_allowed) {
  const char* key = kProgramKeys[0];
  if (!config.stop_command.empty() && lacks_say(config, key, is_allowed))
    config.reject(key, fmt::format("this runs `{}`; {}", config.stop_command, kHowToAllow));
}

void withhold_programs(Config& config, bool is_allowed) {
  const auto withhold = [&](const char* key, std::string& program, const char* instead) {
    if (!lacks_say(config, key, is_allowed)) return;
    spdlog::warn("{}: {}: `{}` is not run; {}", config.places.at(key), key, program, kHowToAllow);
    program = instead;
  };
  if (!config.stop_command.empty()) withhold(kProgramKeys[0], config.stop_command, "");
  const std::string& compiler = config.target_compiler;
  if (compiler != "auto" && lowercase(compiler) != "none" && compiler != "arm-none-eabi-gcc")
    withhold(kProgramKeys[1], config.target_compiler, "auto");
}

}  // namespace trainhost
