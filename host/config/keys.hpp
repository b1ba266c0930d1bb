// The table of config keys. Parsing, --set, the resolved config and the reference come from it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/setting.hpp"

namespace trainhost {

// The outline of a key's values, for the schema, completion and sweeps. `read` is stricter.
struct Accepts {
  enum class Kind : uint8_t { only_words, text, path, whole, real, on_off, map, anything };
  Kind kind = Kind::anything;
  Bounds bounds{};                   // of a number
  std::vector<std::string> words{};  // which stand beside the kind's values: "auto"
  bool is_list = false;              // or one of its items alone
};

struct KeyType {
  std::string description;
  Accepts accepts;
  // Stores the value in its section of `settings`, and returns it as YAML. A relative path is taken
  // from `folder`.
  std::function<std::string(const Setting& value, const std::filesystem::path& folder,
                            Settings& settings)>
      read;
};

// Whether a run that is resumed may have another value.
enum class OnResume : uint8_t { may_change, fixed };

struct Key {
  std::string name;  // "section.key"
  KeyType type;
  std::string default_value;  // YAML; empty for none
  std::string help;
  OnResume on_resume = OnResume::may_change;

  std::string section() const { return name.substr(0, name.find('.')); }
  std::string leaf() const { return name.substr(name.find('.') + 1); }
};

// Every row of the files in keys/, grouped by section.
const std::vector<Key>& config_keys();

// The key "plugins.NAME", which stands for the section of each plugin, and is not among those.
const Key& plugin_key();
bool is_plugin_key(std::string_view name);

// Null if there is none.
const Key* find_key(const std::string& name);

// The table as Markdown.
std::string key_reference();
// The table as a JSON Schema.
std::string config_schema();

}  // namespace trainhost
