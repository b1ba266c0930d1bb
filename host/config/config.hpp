// Loading a config, and comparing two.
#pragma once

#include <span>

#include "config/given.hpp"
#include "config/settings.hpp"

namespace trainhost {

// `overrides` are "section.key=VALUE". Relative paths are taken from the file's folder, and those
// in overrides from the working directory. Warns once of all that is unused.
Config load_config(const std::filesystem::path& file, std::span<const std::string> overrides);
// The same for YAML that is in no file, whose relative paths start from the working directory.
// `usual_model` is the model of a config that names none.
Config parse_config(const std::string& yaml, std::span<const std::string> overrides,
                    const std::string& usual_model = "");

// For `inspect`: `file` is a config that need not name a model, or else the data itself.
Config load_data_config(const std::filesystem::path& file, std::span<const std::string> overrides);

// A config as it was written, which may lack what a search has yet to decide.
class Draft {
 public:
  // `file` is a config, or else the data itself.
  static Draft of_file(const std::filesystem::path& file);
  static Draft of_text(const std::string& yaml);

  // As --set does.
  void set(const std::string& assignment);
  void set(const ConfigValues& values);
  // The value that is written for a key; null if there is none, or it asks for the default.
  const Setting* find(const std::string& key) const;
  ConfigValues values() const;

  // `usual_model` is the model of a draft that names none.
  Config resolve(const std::string& usual_model = "") const;

 private:
  Draft(std::filesystem::path file, GivenKeys given)
      : file_(std::move(file)), given_(std::move(given)) {}

  std::filesystem::path file_;
  GivenKeys given_;
};

// The keys of which a config needs one to say what its model is.
const std::vector<std::string>& model_keys();

// `name` is for messages.
ConfigValues config_values(const std::string& resolved, const std::string& name);

struct KeyChange {
  std::string key;
  std::string before;  // "unset" where there is no value
  std::string after;
};

// Leaves out the keys that trainhost has gained since `before` was written.
std::vector<KeyChange> changed_keys(const ConfigValues& before, const ConfigValues& after);

}  // namespace trainhost
