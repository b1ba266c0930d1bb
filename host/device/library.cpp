#include "device/library.hpp"

#include <algorithm>
#include <array>
#include <boost/dll/shared_library.hpp>
#include <fstream>
#include <list>

#include "base/failure.hpp"

namespace trainhost {
namespace {

constexpr const char* kEntry = "trainhost_plugin_entry";

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& problem) {
  fail(ExitCode::backend_unavailable, "{}: {}", path.string(), problem);
}

std::string load_problem(const std::string& boost_message) {
  // Boost wraps the loader's words: "... failed (dlerror system message: WORDS): Bad file ...".
  const size_t start = boost_message.find(": ", boost_message.find("(dlerror"));
  const std::string words =
      start == std::string::npos
          ? boost_message
          : boost_message.substr(start + 2, boost_message.rfind(')') - start - 2);
  const auto says = [&](const char* phrase) { return words.find(phrase) != std::string::npos; };
  if (says("undefined symbol") || says("ymbol not found")) {
    return "has an unresolved symbol (" + words +
           "); build it against the libraries installed here";
  }
  if (says("cannot open shared object") || says("not loaded") || says("not found")) {
    return "needs a library that is missing (" + words + "); install that library";
  }
  return "cannot be loaded as a plugin (" + words +
         "); it must be a shared library for this machine";
}

// What an archive that brings no libraries says of them, in a file beside the plugin.
std::string stated_needs(std::filesystem::path plugin) {
  std::string line;
  std::getline(std::ifstream(plugin.replace_extension(".needs")), line);
  return line.empty() ? "" : ". " + line;
}

boost::dll::shared_library& open_library(const std::filesystem::path& path) {
  // Never destroyed: LibTorch does not survive being unloaded.
  static auto* const libraries = new std::list<boost::dll::shared_library>();
  try {
    using Mode = boost::dll::load_mode::type;
    return libraries->emplace_back(path, Mode::rtld_now | Mode::rtld_local);
  } catch (const std::system_error& error) {
    refuse(path, load_problem(error.what()) + stated_needs(path));
  }
}

void check_required_functions(const Plugin& plugin) {
  const ThExecutableCalls& calls = plugin.executable;
  const std::array<std::pair<const char*, bool>, 10> required{
      {{"open_device", plugin.table.open_device != nullptr},
       {"close_device", plugin.table.close_device != nullptr},
       {"compile", plugin.table.compile != nullptr},
       {"destroy", calls.destroy != nullptr},
       {"forward_backward", calls.forward_backward != nullptr},
       {"apply_update", calls.apply_update != nullptr},
       {"next_result", calls.next_result != nullptr},
       {"infer", calls.infer != nullptr},
       {"read_state", calls.read_state != nullptr},
       {"write_state", calls.write_state != nullptr}}};
  for (const auto& [function, present] : required) {
    if (!present) {
      refuse(plugin.path, fmt::format("lacks the required function {}; tell its author", function));
    }
  }
}

template <class Calls>
Calls extension(const ThPlugin& table, const char* name, uint32_t version) {
  return sdk::read_record(static_cast<const Calls*>(
      table.get_extension == nullptr ? nullptr : table.get_extension(name, version)));
}

}  // namespace

const char* status_name(ThStatus status) {
  constexpr std::array kNames{"success",       "unsupported",  "invalid request",
                              "out of memory", "device error", "internal error"};
  return kNames.at(status >= TH_OK && status < TH_INTERNAL ? status : TH_INTERNAL);
}

void Plugin::report(std::string_view action, ThStatus status, const ThError& error) const {
  const std::string_view message = sdk::field_text(error.message);
  fail(ExitCode::backend_unavailable, "the {} plugin could not {} ({}): {}{}", name, action,
       status_name(status), message.empty() ? "it gave no reason" : message,
       status == TH_OUT_OF_MEMORY
           ? "; lower training.batch_size, or stop what else uses the device's memory"
           : "");
}

Plugin load_plugin(const std::filesystem::path& path) {
  report_plugin_crashes(
      fmt::format("the plugin {} crashed; if the file is whole, tell its author", path.string()));
  const CrashGuard guard;
  const boost::dll::shared_library& library = open_library(path);
  if (!library.has(kEntry)) {
    refuse(path, fmt::format("is a shared library but no trainhost plugin: it does not export {}",
                             kEntry));
  }
  const auto entry = &library.get<decltype(trainhost_plugin_entry)>(kEntry);
  const ThPlugin* table = entry(TH_ABI_MAJOR, TH_ABI_MINOR);
  if (table == nullptr) {
    refuse(path, fmt::format("has no table for ABI {}.{}; get a build of it for this version",
                             TH_ABI_MAJOR, TH_ABI_MINOR));
  }
  Plugin plugin{
      .path = path, .name = path.stem().string(), .entry = entry, .table = sdk::read_record(table)};
  if (plugin.table.abi_major != TH_ABI_MAJOR) {
    refuse(path,
           fmt::format("is built for ABI {}.{}, but this trainhost has ABI {}.{}; get a build "
                       "of it for ABI {}, or a trainhost for ABI {}",
                       plugin.table.abi_major, plugin.table.abi_minor, TH_ABI_MAJOR, TH_ABI_MINOR,
                       TH_ABI_MAJOR, plugin.table.abi_major));
  }
  if (!sdk::text_of(plugin.table.name).empty()) plugin.name = plugin.table.name;
  plugin.executable = sdk::read_record(plugin.table.executable);
  plugin.performance = sdk::read_record(plugin.table.performance);
  plugin.review = extension<ThReviewCalls>(plugin.table, TH_REVIEW_EXTENSION, TH_REVIEW_VERSION);
  plugin.profile =
      extension<ThProfileCalls>(plugin.table, TH_PROFILE_EXTENSION, TH_PROFILE_VERSION);
  plugin.ranks = extension<ThRankCalls>(plugin.table, TH_RANKS_EXTENSION, TH_RANKS_VERSION);
  plugin.samples = extension<ThSampleCalls>(plugin.table, TH_SAMPLES_EXTENSION, TH_SAMPLES_VERSION);
  plugin.options = extension<ThOptionCalls>(plugin.table, TH_OPTIONS_EXTENSION, TH_OPTIONS_VERSION);
  plugin.ops = extension<ThOpCalls>(plugin.table, TH_OPS_EXTENSION, TH_OPS_VERSION);
  plugin.timing = extension<ThTimingCalls>(plugin.table, TH_TIMING_EXTENSION, TH_TIMING_VERSION);
  check_required_functions(plugin);
  return plugin;
}

}  // namespace trainhost
