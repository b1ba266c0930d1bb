#include "commands/conformance/checks.hpp"

#include "commands/conformance/backends.hpp"
#include "commands/conformance/places.hpp"

namespace trainhost::conformance {

Subject::Subject(std::filesystem::path file, std::string compile_backend, Announce announce,
                 Report report)
    : file_(std::move(file)),
      compile_backend_(std::move(compile_backend)),
      usual_backend_(compile_backend_),
      announce_(std::move(announce)),
      report_(std::move(report)),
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
  options.max_samples = model.samples() + (model.is_large() ? 0 : 3);
  options.usual_samples = model.parts.front();
  options.backend = compile_backend_;
  options.usual_groups = step_groups(model.model.groups, 0, 0);
  return options;
}

const Case& Subject::simplest(const Device& device) const {
  for (const Case& model : cases_) {
    if (model.is_large()) continue;
    try {
      if (is_accepted([&] { const Exercise exercise(device, model, options(model)); }))
        return model;
    } catch (const Violation& violation) {
      throw Violation(placed(violation.what(), model));
    }
  }
  throw Violation(fmt::format("{} declines every model, even one linear layer",
                              compile_backend_.empty() ? "compile" : compile_backend_));
}

const std::string& Subject::usual_backend(const Device& device) {
  if (!usual_backend_.empty()) return usual_backend_;
  const Case& model = simplest(device);
  usual_backend_ = predicted_backend(device, model.model.program, options(model));
  if (usual_backend_.empty())
    usual_backend_ = device.compile(model.model.program, options(model)).backend();
  return usual_backend_;
}

bool is_accepted(const std::function<void()>& body) {
  try {
    body();
    return true;
  } catch (const Refusal& refusal) {
    if (refusal.status != TH_UNSUPPORTED || refusal.function != std::string_view("compile")) throw;
    return false;
  } catch (const Fallback&) {
    return false;
  }
}

}  // namespace trainhost::conformance
