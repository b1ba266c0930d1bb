// What `trainhost check-plugin` asks of a plugin.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/conformance/exercise.hpp"
#include "commands/conformance/strict_plugin.hpp"
#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {

// The plugin under test. It is loaded by the first check that needs it.
class Subject {
 public:
  Subject(std::filesystem::path file, std::string compile_backend, Announce announce);

  const Plugin& plugin();
  Plugin strict(std::optional<Sizes> sizes = Sizes::same);

  const std::vector<Case>& cases() const { return cases_; }
  // With room for more samples than the case has.
  sdk::CompileOptions options(const Case& model) const;
  // The first case that the plugin does not decline.
  const Case& simplest(const Device& device) const;

 private:
  std::filesystem::path file_;
  std::string compile_backend_;
  Announce announce_;
  std::optional<Plugin> plugin_;
  std::vector<Case> cases_;
};

// False if `body` is declined with TH_UNSUPPORTED when it compiles.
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
};

std::vector<Check> interface_checks();
std::vector<Check> training_checks();
std::vector<Check> value_checks(const std::vector<Case>& cases);
std::vector<Check> memory_checks();

}  // namespace trainhost::conformance
