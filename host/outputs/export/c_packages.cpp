#include "outputs/export/c_packages.hpp"

#include <fmt/ranges.h>

#include <vector>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "outputs/export/c_prefix.hpp"

namespace trainhost {
namespace {

// For the sample's own calls, and for an optimisation that the measured one did not have.
constexpr uint64_t kSpareStackBytes = 1024;

}  // namespace

std::map<std::string, std::string> c_package(const std::string& kind, const Firmware& firmware,
                                             const std::string& self_test,
                                             const std::string& prefix) {
  std::map<std::string, std::string> files;
  std::vector<std::string> sources;
  for (const auto& [name, text] : firmware.program.files()) {
    const std::string path = (kind == "cmake" ? "" : "src/") + prefixed_file(name, prefix);
    files[path] = with_prefix(text, prefix);
    if (name.ends_with(".c")) sources.push_back(path);
  }
  // Arduino builds every source of a library, and has a main of its own.
  if (kind != "arduino") {
    files[(kind == "cmake" ? "" : "sample/src/") + prefixed_file("self_test.c", prefix)] =
        with_prefix(self_test, prefix);
  }
  const std::map<std::string, std::string> fields{
      {"@VERSION@", std::string(host_version())},
      {"@NAME@", prefix},
      {"@CAPITALS@", uppercase(prefix)},
      {"@SOURCES@", fmt::format("{}", fmt::join(sources, " "))},
      {"@STACK@", std::to_string((firmware.sizes.stack + kSpareStackBytes + 255) / 256 * 256)}};
  const std::filesystem::path folder = installed_data("packages") / kind;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    std::string text = with_prefix(read_text_file(entry), prefix);
    for (const auto& [field, value] : fields) replace_all(text, field, value);
    files[entry.path().lexically_relative(folder).generic_string()] = text;
  }
  return files;
}

}  // namespace trainhost
