#include "commands/conformance/backends.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/log.hpp"
#include "commands/conformance/violation.hpp"
#include "device/op_support.hpp"

namespace trainhost::conformance {
namespace {

bool has_word(const std::string& text, const std::string& word) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_letter(at - 1)) && !is_letter(at + word.size())) return true;
  }
  return false;
}

}  // namespace

std::string predicted_backend(const Device& device, const sdk::Program& program,
                              const sdk::CompileOptions& options) {
  if (!unfit_without_extension(device.plugin(), program).empty()) return "";
  try {
    const std::optional<ThMemoryEstimate> estimate = device.preflight(program, options);
    return estimate ? std::string(sdk::field_text(estimate->backend)) : "";
  } catch (const Refusal& refusal) {
    if (refusal.status != TH_UNSUPPORTED) throw;
    return "";
  }
}

std::string recent_warnings() {
  return fmt::format("{}", fmt::join(take_warnings(), "; "));
}

std::string require_warning(const std::string& wanted, const std::string& used) {
  std::string warning = recent_warnings();
  require(!warning.empty(), "compile fell back from {} to {} without a warning", wanted, used);
  return warning;
}

void require_named_backend(const Device& device, const sdk::Program& program,
                           const sdk::CompileOptions& options, const std::string& used) {
  if (options.backend.empty() || used == options.backend) return;
  const std::string warning = require_warning(options.backend, used);
  // A backend knows from the shapes what it lacks. What it finds only by trying is a fault.
  require(names_an_op(warning, program) ||
              predicted_backend(device, program, options) != options.backend,
          "compile fell back from {} to {}, though its pre-flight took the model and its warning "
          "names no op: {}",
          options.backend, used, warning);
  throw Fallback(fmt::format("it runs in {}, not in {}: {}", used, options.backend, warning));
}

bool names_an_op(const std::string& message, const sdk::Program& program) {
  const auto is_named = [&](const sdk::Node& node) { return has_word(message, node.op); };
  return is_named(program.loss) || is_named(program.optimizer) ||
         std::ranges::any_of(program.nodes, is_named);
}

}  // namespace trainhost::conformance
