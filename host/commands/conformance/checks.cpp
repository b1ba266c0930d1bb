#include "commands/conformance/checks.hpp"

namespace trainhost::conformance {

Subject::Subject(std::filesystem::path file, std::string compile_backend, Announce announce)
    : file_(std::move(file)),
      compile_backend_(std::move(compile_backend)),
      announce_(std::move(announce)),
      cases_(value_cases()) {}

const Plugin& Subject::plugin() {
  if (plugin_) return *plugin_;
  announce_("trainhost_plugin_entry");
  return plugin_.emplace(load_plugin(file_));
}

Plugin Subject::strict(std::optional<Sizes> sizes) {
  return strict_plugin(plugin(), sizes, announce_);
}

sdk::CompileOptions Subject::options(const Case& model) const {
  sdk::CompileOptions options;
  options.max_samples = model.samples() + 3;
  options.usual_samples = model.parts.front();
  options.backend = compile_backend_;
  options.usual_groups = step_groups(model.model.groups, 0, 0);
  return options;
}

const Case& Subject::simplest(const Device& device) const {
  for (const Case& model : cases_) {
    if (is_accepted([&] { device.compile(model.model.program, options(model)); })) return model;
  }
  throw Violation("compile declines every model, even one linear layer");
}

bool is_accepted(const std::function<void()>& body) {
  try {
    body();
    return true;
  } catch (const Refusal& refusal) {
    if (refusal.status != TH_UNSUPPORTED || refusal.function != std::string_view("compile")) throw;
    return false;
  }
}

}  // namespace trainhost::conformance
