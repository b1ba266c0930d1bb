// What `trainhost check-plugin` asks of a plugin.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/conformance/exercise.hpp"
#include "commands/conformance/strict_plugin.hpp"
#include "commands/conformance/suite.hpp"
#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {

// The plugin under test. It is loaded by the first check that needs it.
class Subject {
 public:
  using Report = std::function<void(const ZooVerdict&)>;

  Subject(std::filesystem::path file, std::string compile_backend, Announce announce,
          Report report);

  const Plugin& plugin();
  Plugin strict(std::optional<Sizes> sizes = Sizes::same);

  const std::vector<Case>& cases() const { return cases_; }
  // A small case gets room for more samples than it has, and a large one fills its room.
  sdk::CompileOptions options(const Case& model) const;
  // The first small case that the backend under test does not decline.
  const Case& simplest(const Device& device) const;
  // The backend that was named, or else the plugin's default for the simplest case.
  const std::string& usual_backend(const Device& device);

  void report(const ZooVerdict& verdict) const { report_(verdict); }

 private:
  std::filesystem::path file_;
  std::string compile_backend_;
  std::string usual_backend_;
  Announce announce_;
  Report report_;
  std::optional<Plugin> plugin_;
  std::vector<Case> cases_;
};

// False if `body` is declined when it compiles, with TH_UNSUPPORTED or a Fallback.
bool is_accepted(const std::function<void()>& body);

struct Check {
  enum class Kind : uint8_t {
    plain,
    gate,   // if it fails, so would all after it
    alone,  // it needs a process that has done nothing else
  };

  std::string name;
  // Returns a remark, or throws one of violation.hpp.
  std::function<std::string(Subject&)> run;
  Kind kind = Kind::plain;
  const Case* model = nullptr;  // the one that it runs, to describe if a call fails or crashes
};

std::vector<Check> interface_checks();
std::vector<Check> training_checks();
std::vector<Check> extension_checks();
std::vector<Check> value_checks(const std::vector<Case>& cases);
std::vector<Check> zoo_checks();
std::vector<Check> memory_checks();

}  // namespace trainhost::conformance
