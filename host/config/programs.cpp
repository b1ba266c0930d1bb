#include "config/programs.hpp"

#include "base/log.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr const char* kHowToAllow = "if you trust it, add --allow-programs";

bool lacks_consent(const Config& config, const char* key, bool is_allowed) {
  return !is_allowed && !config.is_typed(key);
}

}  // namespace

void require_consent(const Config& config, bool is_allowed) {
  const char* key = kProgramKeys[0];
  if (!config.stop_command.run.empty() && lacks_consent(config, key, is_allowed))
    config.reject(key, fmt::format("this runs `{}`; {}", config.stop_command.run, kHowToAllow));
}

void withhold_programs(Config& config, bool is_allowed) {
  const auto withhold = [&](const char* key, std::string& program, const char* instead) {
    if (!lacks_consent(config, key, is_allowed)) return;
    logger().warn("{}: {}: `{}` is not run; {}", config.places.at(key), key, program, kHowToAllow);
    program = instead;
  };
  if (!config.stop_command.run.empty()) withhold(kProgramKeys[0], config.stop_command.run, "");
  const std::string& compiler = config.target_compiler;
  if (compiler != "auto" && lowercase(compiler) != "none" && compiler != "arm-none-eabi-gcc")
    withhold(kProgramKeys[1], config.target_compiler, "auto");
}

}  // namespace trainhost
