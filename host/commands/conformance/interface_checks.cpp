// Versions, the device, struct sizes, optional parts and errors.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/conformance/checks.hpp"

namespace trainhost::conformance {
namespace {

std::string loading(Subject& subject) {
  const Plugin& plugin = subject.plugin();
  const std::string file = fmt::format("libtrainhost_{}.so", sdk::text_of(plugin.table.name));
  require(plugin.path.filename() == file, "by ThPlugin.name, its file must be called {}", file);
  return fmt::format("{} {}, ABI {}.{}", plugin.name, sdk::text_of(plugin.table.version),
                     plugin.table.abi_major, plugin.table.abi_minor);
}

std::string versions(Subject& subject) {
  const auto entry = subject.plugin().entry;
  for (const uint32_t minor : {0U, TH_ABI_MINOR + 100U}) {
    const ThPlugin* table = entry(TH_ABI_MAJOR, minor);
    require(table != nullptr && table->abi_major == TH_ABI_MAJOR,
            "a host with ABI {}.{} gets no table of its major version", TH_ABI_MAJOR, minor);
  }
  require(entry(TH_ABI_MAJOR + 1, 0) != nullptr,
          "a host with ABI {}.0 gets no table, and so cannot name the plugin's version",
          TH_ABI_MAJOR + 1);
  return "";
}

Refusal refusal_of(const std::string& what, const std::function<void()>& body) {
  try {
    body();
  } catch (const Refusal& refusal) {
    return refusal;
  }
  throw Violation(what + " is accepted");
}

void require_refused(const std::string& what, ThStatus status, const std::string& mention,
                     const std::function<void()>& body) {
  const Refusal refusal = refusal_of(what, body);
  require(refusal.status == status, R"(for {}, {} should give "{}", not "{}": {})", what,
          refusal.function, status_name(status), status_name(refusal.status), refusal.what());
  require(std::string(refusal.what()).find(mention) != std::string::npos,
          "for {}, the message does not name {}: {}", what, mention, refusal.what());
}

std::string device(Subject& subject) {
  const Plugin plugin = subject.strict();
  const ThDeviceInfo info = Device(plugin).info();
  require(info.device_count >= 1, "ThDeviceInfo.device_count is {}", info.device_count);
  require(std::ranges::count(words_of(sdk::field_text(info.precisions)), "fp32") == 1,
          "ThDeviceInfo.precisions lacks fp32");
  require(!sdk::field_text(info.compile_backends).empty(),
          "ThDeviceInfo.compile_backends is empty");
  const ThHost host{sizeof host, nullptr, [](void*, int32_t, const char*) {},
                    [](void*, const char*, double) {}};
  for (const int32_t index : {-1, info.device_count}) {
    refusal_of(fmt::format("the device's index {}", index), [&] {
      ThDevice* handle = nullptr;
      auto other = sdk::blank_record<ThDeviceInfo>();
      plugin.call("", plugin.table.open_device, &host, index, &handle, &other);
    });
  }
  return std::string(sdk::field_text(info.description));
}

// Every call once, and the variables that it leads to.
Weights whole_run(Subject& subject, const Plugin& plugin) {
  const Device device(plugin);
  device.configure(1);
  const Case& model = subject.simplest(device);
  sdk::CompileOptions options = subject.options(model);
  // A struct is shortened only by the last fields that have their defaults.
  options.usual_samples = 0;
  options.usual_groups.clear();
  options.precision = device.resolve_precision(model.model.program, {"fp32"}, options);
  device.preflight(model.model.program, options);
  Exercise exercise(device, model, options);
  {
    const Device::Range outer(device, "train");
    const Device::Range inner(device, "validate");
    exercise.accumulate(0);
    exercise.apply(0);
    exercise.update(1);
    device.synchronize();
  }
  device.memory_usage();
  Weights weights;
  exercise.executable.read_weights(weights);
  weights.push_back(exercise.infer());
  return weights;
}

void require_same_run(Subject& subject, const std::function<Plugin()>& other) {
  const Weights usual = whole_run(subject, subject.strict());
  const Weights changed = whole_run(subject, other());
  for (size_t i = 0; i < usual.size(); ++i) require_close(changed[i], usual[i], "the result");
}

template <Sizes Lent>
std::string struct_sizes(Subject& subject) {
  require_same_run(subject, [&] { return subject.strict(Lent); });
  return "";
}

std::string optional_hooks(Subject& subject) {
  require_same_run(subject, [&] {
    Plugin bare = subject.strict();
    bare.table.resolve_precision = nullptr;
    bare.table.preflight = nullptr;
    bare.executable.train_step = nullptr;
    bare.performance = {};
    return bare;
  });
  const Plugin& plugin = subject.plugin();
  std::vector<std::string> absent;
  if (plugin.table.resolve_precision == nullptr) absent.emplace_back("resolve_precision");
  if (plugin.table.preflight == nullptr) absent.emplace_back("preflight");
  if (plugin.executable.train_step == nullptr) absent.emplace_back("train_step");
  if (plugin.table.performance == nullptr) absent.emplace_back("performance");
  return absent.empty() ? "" : fmt::format("it has no {}", fmt::join(absent, ", "));
}

std::string extensions(Subject& subject) {
  const Device device(subject.strict());
  const auto get = device.plugin().table.get_extension;
  if (get == nullptr) throw Skip("it has none");
  require(get("trainhost.unheard_of", 1) == nullptr, "it gives a table for an unknown name");
  for (const char* name :
       {TH_REVIEW_EXTENSION, TH_PROFILE_EXTENSION, TH_RANKS_EXTENSION, TH_OPS_EXTENSION})
    require(get(name, 1000) == nullptr, "it gives a table for an unknown version of {}", name);
  const Case& model = subject.simplest(device);
  device.layer_precisions(model.model.program, {}, false);
  Exercise exercise(device, model, subject.options(model));
  exercise.executable.time_layers(exercise.batch(), exercise.step(0));
  exercise.update(1);  // which would get a result that time_layers had queued
  return "";
}

std::string unknown_requests(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  sdk::CompileOptions options = subject.options(model);
  const std::string unknown = "unheard_of";
  for (const std::string kind : {"layer", "loss", "optimizer"}) {
    for (const bool is_op : {true, false}) {
      sdk::Program program = device.suited(model.model.program, options).program;
      sdk::Node* node = kind == "loss" ? &program.loss : &program.optimizer;
      if (kind == "layer") node = &program.nodes.back();
      if (is_op) node->op = unknown;
      if (!is_op) node->attributes[unknown] = std::vector<int64_t>{1};
      require_refused(fmt::format("an unknown {}{}", kind, is_op ? "" : " attribute"),
                      TH_UNSUPPORTED, unknown, [&] { device.compile(program, options); });
    }
  }
  options.backend = unknown;
  require_refused("an unknown compile backend", TH_UNSUPPORTED, unknown,
                  [&] { device.compile(model.model.program, options); });
  Exercise(device, model, subject.options(model)).update(0);
  return "";
}

std::string invalid_requests(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  sdk::CompileOptions options = subject.options(model);
  options.max_samples = options.usual_samples = model.samples() - 1;
  Exercise exercise(device, model, options);
  const Snapshot before = exercise.snapshot();
  const sdk::Variable& variable = model.model.program.variables.front();
  std::vector<float> values(1);
  const auto refuses = [&](const std::string& what, const std::string& name) {
    require_refused("reading " + what, TH_INVALID, name,
                    [&] { exercise.executable.read_state(name, {1}, values); });
    require_refused("writing " + what, TH_INVALID, name,
                    [&] { exercise.executable.write_state(name, {1}, values); });
  };
  refuses("an unknown state", "unheard_of");
  refuses("a state in another shape", variable.name);
  const std::string changed = first_difference(before, exercise.snapshot());
  require(changed.empty(), "a call that failed changed {}", changed);
  require_refused("inference on more than max_samples", TH_INVALID, "", [&] { exercise.infer(); });
  require_refused("training on more than max_samples", TH_INVALID, "",
                  [&] { Exercise(device, model, options).accumulate(0); });
  return "";
}

}  // namespace

std::vector<Check> interface_checks() {
  return {{"loading", loading, Check::Kind::gate},
          {"version negotiation", versions},
          {"device", device, Check::Kind::gate},
          {"longer structs", struct_sizes<Sizes::longer>},
          {"shorter structs", struct_sizes<Sizes::shorter>},
          {"optional hooks", optional_hooks},
          {"extensions", extensions},
          {"unknown requests", unknown_requests},
          {"invalid requests", invalid_requests}};
}

}  // namespace trainhost::conformance
