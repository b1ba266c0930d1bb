#include "config/keys.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/key_types.hpp"
#include "config/yaml.hpp"

namespace trainhost {

namespace {

using namespace key_types;

constexpr std::array<std::string_view, 8> kSections{
    "common", "dataset", kFeatureSection, "model", "training", "testing", "train_logging", "sweep"};

template <class Value, class Section>
Key make_key(Value Section::* field, std::string name, Reader<Value> reader,
             const char* default_value, const char* help,
             OnResume on_resume = OnResume::may_change) {
  if (name.starts_with(kFeatureSection)) on_resume = OnResume::fixed;
  auto read = [field, word = std::move(reader.open_word), read = std::move(reader.read)](
                  const Setting& value, const std::filesystem::path& folder, Settings& settings) {
    if (word.empty() || !value.is(word))
      return read(value, folder, dynamic_cast<Section&>(settings).*field);
    settings.open_keys.insert(value.path);
    return word;
  };
  return {std::move(name),
          {std::move(reader.description), std::move(reader.accepts), std::move(read)},
          default_value,
          help,
          on_resume};
}

std::vector<Key> declared_keys() {
  std::vector<Key> keys;
#define KEY(type, field, ...) keys.push_back(make_key(&Config::field, __VA_ARGS__));
  // clang-format off
#include "config/keys/shared.def"
#include "config/keys/model.def"
#include "config/keys/loss.def"
#include "config/keys/training.def"
#include "config/keys/data.def"
#include "config/keys/format.def"
#include "config/keys/features.def"
#include "config/keys/inference.def"
#include "config/keys/quantization.def"
#include "config/keys/target.def"
#include "config/keys/logging.def"
#include "config/keys/sweep.def"
#include "config/keys/folder.def"
  // clang-format on
#undef KEY
  std::ranges::stable_sort(
      keys, {}, [](const Key& key) { return std::ranges::find(kSections, key.section()); });
  return keys;
}

std::string read_plugin_section(const Setting& value, const std::filesystem::path& /*folder*/,
                                Settings& settings) {
  if (value.kind != Setting::Kind::map)
    value.reject_as_not("the plugin's options, as `key: value`");
  Setting section = value;
  std::erase_if(section.items, [](const Setting& item) {
    return item.kind == Setting::Kind::null || item.is("");
  });
  // In order, so that equal sections have equal text.
  std::ranges::sort(section.items, {}, &Setting::key);
  const std::string name = value.path.substr(kPluginSection.size() + 1);
  if (!section.items.empty()) dynamic_cast<Config&>(settings).plugin_sections[name] = section;
  return yaml_flow(section);
}

}  // namespace

const Key& plugin_key() {
  static const Key key{
      fmt::format("{}.NAME", kPluginSection),
      {"{OPTION: value}", {Accepts::Kind::map}, read_plugin_section},
      "",
      "The [options](plugins.md#options) of the plugin NAME, which `trainhost --backend NAME "
      "--help` lists. They are checked when that plugin is used."};
  return key;
}

bool is_plugin_key(std::string_view name) {
  return name.starts_with(kPluginSection) && name.substr(kPluginSection.size()).starts_with('.');
}

const std::vector<Key>& config_keys() {
  static const std::vector<Key> keys = declared_keys();
  return keys;
}

const Key* find_key(const std::string& name) {
  if (is_plugin_key(name)) return &plugin_key();
  const auto found = std::ranges::find(config_keys(), name, &Key::name);
  return found == config_keys().end() ? nullptr : &*found;
}

std::string key_reference() {
  std::string page;
  std::string section;
  std::vector<Key> keys = config_keys();
  keys.push_back(plugin_key());
  for (const Key& key : keys) {
    if (key.section() != section) {
      section = key.section();
      page += fmt::format("\n### {}\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n",
                          section);
    }
    page += fmt::format("| `{}` | {} | {} | {} |\n", key.leaf(), key.type.description,
                        key.default_value.empty() ? "" : "`" + key.default_value + "`", key.help);
  }
  return page;
}

}  // namespace trainhost
