#include "config/key_types.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "config/yaml.hpp"
#include "text/text.hpp"
#include "text/text_file.hpp"
#include "text/url.hpp"

namespace trainhost::key_types {
namespace {

namespace fs = std::filesystem;
using Kind = Accepts::Kind;

Accepts whole(int64_t low, int64_t high) {
  return {Kind::whole, {static_cast<double>(low), static_cast<double>(high)}};
}

// For the types that have no use for the folder.
template <class Read>
KeyType simple(std::string description, Accepts accepts, const Read& read) {
  return {std::move(description), std::move(accepts),
          [read](const Setting& value, const fs::path& /*folder*/, Config& config) -> std::string {
            return read(value, config);
          }};
}

template <class Value, class Read>
KeyType auto_or(const std::string& description, Accepts accepts,
                std::optional<Value> Config::* field, Read read) {
  accepts.words = {"auto"};
  return simple("auto, or " + description, accepts, [=](const Setting& value, Config& config) {
    if (value.is("auto")) return std::string("auto");
    config.*field = read(value);
    if constexpr (std::is_same_v<Value, double>) return yaml_real(*(config.*field));
    return fmt::format("{}", *(config.*field));
  });
}

constexpr const char* kDuration = "a time such as 90s, 20m or 2h";

double read_duration(const Setting& value) {
  const std::optional<double> seconds = parse_duration(value.as_text());
  if (!seconds) value.reject_as_not(kDuration);
  return *seconds;
}

std::string read_generated_data(const Setting& value, Config& config) {
  constexpr int64_t kMaxValues = int64_t{1} << 31;
  const std::vector<std::string> keys{"samples", "shape", "classes"};
  value.as_map(keys);
  const auto required = [&](const std::string& key) -> const Setting& {
    const Setting* found = value.find(key);
    if (found == nullptr) {
      value.reject(key + " is missing; write {samples: 4096, shape: [3, 128], classes: 4}");
    }
    return *found;
  };
  GeneratedData data;
  data.classes = required("classes").as_integer(2, 10000);
  data.samples = required("samples").as_integer(data.classes, kMaxValues);
  auto values = static_cast<double>(data.samples);
  for (const Setting& size : required("shape").as_list()) {
    values *= static_cast<double>(data.shape.emplace_back(size.as_integer(1, kMaxValues)));
  }
  if (data.shape.empty() || data.shape.size() > 3) {
    required("shape").reject(
        "expected [channels, length], [channels, height, width] or [features]");
  }
  if (values > kMaxValues) value.reject("more than 2^31 values; ask for fewer or smaller samples");
  config.synthetic = data;
  return fmt::format("{{samples: {}, shape: {}, classes: {}}}", data.samples,
                     sdk::describe(data.shape), data.classes);
}

std::string read_split_shares(const Setting& value, Config& config) {
  const std::vector<Setting> given = value.as_items();
  if (given.empty() || given.size() > 3) value.reject("expected [training, validation, test]");
  std::array<double, 3>& shares = config.split_factor;
  double sum = 0;
  for (size_t i = 0; i < given.size(); ++i) sum += shares[i] = given[i].as_real({0, 1, i == 0});
  constexpr double kSlack = 0.0101;  // for [0.33, 0.33, 0.33]
  if (sum > 1 + 1e-9 || (given.size() == 3 && sum < 1 - kSlack)) {
    value.reject(fmt::format("the shares add up to {:g}; make them add up to 1", sum));
  }
  const double rest = std::round((1 - sum) * 1e9) / 1e9;
  for (size_t i = given.size(); i < 3; ++i) {
    shares[i] = std::abs(rest) / static_cast<double>(3 - given.size());
  }
  return fmt::format("[{}, {}, {}]", yaml_real(shares[0]), yaml_real(shares[1]),
                     yaml_real(shares[2]));
}

template <class Element>
std::vector<Element> distinct(const std::vector<Setting>& items, const auto& read) {
  std::vector<Element> elements;
  for (const Setting& item : items) {
    Element element = read(item);
    if (std::ranges::count(elements, element) > 0) item.reject("this column is listed twice");
    elements.push_back(std::move(element));
  }
  return elements;
}

std::string read_column_list(const Setting& value, ColumnChoice& choice) {
  const std::vector<Setting> items = value.as_items();
  if (items.empty()) return "[]";
  if (std::ranges::all_of(items,
                          [](const Setting& item) { return parse_real(item.text).has_value(); })) {
    const auto indices =
        distinct<int64_t>(items, [](const Setting& item) { return item.as_integer(0, kMillion); });
    choice = indices;
    return fmt::format("[{}]", fmt::join(indices, ", "));
  }
  auto names = distinct<std::string>(items, [](const Setting& item) { return item.as_text(); });
  choice = names;
  std::ranges::transform(names, names.begin(), yaml_text);
  return fmt::format("[{}]", fmt::join(names, ", "));
}

std::string read_columns(const Setting& value, Config& config) {
  if (value.is("all")) return "all";
  if (value.kind != Setting::Kind::list) {
    const int64_t count = value.as_integer(1, kMillion);
    config.variables = count;
    return std::to_string(count);
  }
  if (value.items.empty()) value.reject("the list is empty; name a column, or write all");
  return read_column_list(value, config.variables);
}

fs::path read_path(const Setting& value, const fs::path& folder) {
  std::string given = value.as_text();
  if (given.find("://") != std::string::npos) {
    value.reject(
        "only data comes from a URL, and by http or https; download this and give its path");
  }
  const char* home = std::getenv("HOME");
  if (given.starts_with("~/") && home != nullptr) given.replace(0, 1, home);
  std::error_code unreadable;  // whoever opens it reports that
  const fs::path whole = fs::weakly_canonical(folder / given, unreadable);
  return unreadable ? folder / given : whole;
}

template <class Element>
KeyType list_of(const std::string& description, Accepts accepts,
                std::vector<Element> Config::* field, const auto& read, const auto& write) {
  accepts.is_list = true;
  return simple("list of " + description, accepts, [=](const Setting& value, Config& config) {
    std::vector<std::string> texts;
    for (const Setting& item : value.as_items())
      texts.push_back(write((config.*field).emplace_back(read(item))));
    return fmt::format("[{}]", fmt::join(texts, ", "));
  });
}

}  // namespace

KeyType text(std::string Config::* field, const std::vector<std::string>& words) {
  return simple("text", {Kind::text, {}, words}, [=](const Setting& value, Config& config) {
    return yaml_text(config.*field = value.as_text());
  });
}

KeyType choice(std::string Config::* field, const std::vector<std::string>& choices) {
  return simple(fmt::format("{}", fmt::join(choices, ", ")), {Kind::only_words, {}, choices},
                [=](const Setting& value, Config& config) {
                  return config.*field = value.as_choice(choices);
                });
}

KeyType path(fs::path Config::* field) {
  return {"path", {Kind::path}, [=](const Setting& value, const fs::path& folder, Config& config) {
            return yaml_text((config.*field = read_path(value, folder)).string());
          }};
}

KeyType path_or_url(fs::path Config::* field) {
  return {
      "path or URL",
      {Kind::path},
      [=](const Setting& value, const fs::path& folder, Config& config) {
        config.*field = is_url(value.as_text()) ? fs::path(value.text) : read_path(value, folder);
        return yaml_text(is_url(value.text) ? storable_url(value.text) : (config.*field).string());
      }};
}

KeyType integer(int64_t Config::* field, int64_t low, int64_t high) {
  return simple(fmt::format("{} to {}", low, high), whole(low, high),
                [=](const Setting& value, Config& config) {
                  return std::to_string(config.*field = value.as_integer(low, high));
                });
}

KeyType real(double Config::* field, const Bounds& bounds) {
  return simple(bounds.describe(), {Kind::real, bounds}, [=](const Setting& value, Config& config) {
    return yaml_real(config.*field = value.as_real(bounds));
  });
}

KeyType on_off(bool Config::* field) {
  return simple("true or false", {Kind::on_off}, [=](const Setting& value, Config& config) {
    return fmt::format("{}", config.*field = value.as_switch());
  });
}

KeyType auto_or_integer(std::optional<int64_t> Config::* field, int64_t low, int64_t high) {
  return auto_or(fmt::format("{} to {}", low, high), whole(low, high), field,
                 [=](const Setting& value) { return value.as_integer(low, high); });
}

KeyType auto_or_real(std::optional<double> Config::* field, const Bounds& bounds) {
  return auto_or(bounds.describe(), {Kind::real, bounds}, field,
                 [=](const Setting& value) { return value.as_real(bounds); });
}

KeyType duration(double Config::* field) {
  return simple(kDuration, {Kind::text}, [=](const Setting& value, Config& config) {
    return yaml_real(config.*field = read_duration(value));
  });
}

KeyType auto_or_duration(std::optional<double> Config::* field) {
  return auto_or(kDuration, {Kind::text}, field, &read_duration);
}

KeyType auto_or_on_off(std::optional<bool> Config::* field) {
  return auto_or("0 or 1", {Kind::on_off}, field,
                 [](const Setting& value) { return value.as_switch(); });
}

KeyType auto_or_size(std::optional<uint64_t> Config::* field) {
  return auto_or("a size such as 512MiB", {Kind::text}, field,
                 [](const Setting& value) { return value.as_bytes(); });
}

KeyType chosen(KeyType type, const std::string& word) {
  const bool lists_words = type.accepts.kind == Kind::only_words || !type.accepts.words.empty();
  type.description = word + (lists_words ? ", " : ", or ") + type.description;
  type.accepts.words.insert(type.accepts.words.begin(), word);
  type.read = [word, read = type.read](const Setting& value, const fs::path& folder,
                                       Config& config) {
    if (!value.is(word)) return read(value, folder, config);
    config.open_keys.insert(value.path);
    return word;
  };
  return type;
}

KeyType bit_search() {
  return simple("to_fit, true or false", {Kind::on_off, {}, {"to_fit"}},
                [](const Setting& value, Config& config) -> std::string {
                  if (value.is("to_fit")) return "to_fit";
                  return fmt::format("{}", config.auto_quantization.emplace(value.as_switch()));
                });
}

KeyType generated_data() {
  return simple("{samples, shape, classes}", {Kind::map}, read_generated_data);
}

KeyType split_shares() {
  return simple("up to 3 shares", {Kind::real, {0, 1}, {}, true}, read_split_shares);
}

KeyType names(std::vector<std::string> Config::* field, const std::vector<std::string>& choices) {
  return list_of(
      fmt::format("{}", fmt::join(choices, ", ")), {Kind::only_words, {}, choices}, field,
      [=](const Setting& item) { return item.as_choice(choices); }, std::identity());
}

KeyType texts(std::vector<std::string> Config::* field) {
  return list_of(
      "texts", {Kind::text}, field, [](const Setting& item) { return item.as_text(); }, &yaml_text);
}

KeyType integers(std::vector<int64_t> Config::* field, int64_t low, int64_t high) {
  return list_of(
      "whole numbers", whole(low, high), field,
      [=](const Setting& item) { return item.as_integer(low, high); },
      [](int64_t number) { return std::to_string(number); });
}

KeyType reals(std::vector<double> Config::* field, const Bounds& bounds) {
  return list_of(
      "numbers", {Kind::real, bounds}, field,
      [=](const Setting& item) { return item.as_real(bounds); }, &yaml_real);
}

KeyType column_list(ColumnChoice Config::* field) {
  return simple(
      "indices or names", {Kind::text, {}, {}, true},
      [=](const Setting& value, Config& config) { return read_column_list(value, config.*field); });
}

KeyType role_columns(ColumnChoice Config::* field) {
  return simple("auto, none, or indices or names", {Kind::text, {}, {"auto", "none"}, true},
                [=](const Setting& value, Config& config) -> std::string {
                  if (value.is("auto")) return "auto";
                  config.*field = std::vector<std::string>();
                  return value.is("none") ? "none" : read_column_list(value, config.*field);
                });
}

KeyType pattern(std::string Config::* field) {
  return simple("regular expression", {Kind::text}, [=](const Setting& value, Config& config) {
    if (boost::regex(value.as_text(), boost::regex::no_except).status() != 0)
      value.reject_as_not("a regular expression, such as '^(\\d+)_'");
    return yaml_text(config.*field = value.text);
  });
}

KeyType text_encoding() {
  return simple("text", {Kind::text}, [](const Setting& value, Config& config) {
    if (!is_known_encoding(value.as_text()))
      value.reject_as_not("an encoding, such as utf-8, utf-16le, windows-1251 or shift_jis");
    return yaml_text(config.encoding = lowercase(value.text));
  });
}

KeyType header_place() {
  Accepts accepts = whole(0, kMillion);
  accepts.words = {"auto", "none"};
  return simple("auto, none, or a line", accepts,
                [](const Setting& value, Config& config) -> std::string {
                  if (value.is("auto")) return "auto";
                  config.header_row = value.is("none") ? -1 : value.as_integer(0, kMillion);
                  return value.is("none") ? "none" : std::to_string(*config.header_row);
                });
}

KeyType class_renaming() {
  constexpr const char* kForm = "{LABEL: CLASS or null}";
  return simple(kForm, {Kind::map}, [](const Setting& value, Config& config) {
    if (value.kind != Setting::Kind::map) value.reject_as_not(kForm);
    for (const Setting& item : value.items) {
      config.label_map[canonical_text(item.key)] =
          item.kind == Setting::Kind::null ? std::nullopt : std::optional(item.as_text());
    }
    return yaml_flow(value);
  });
}

KeyType weights_of_classes() {
  return simple("none, balanced, rare, or {CLASS: WEIGHT}",
                {Kind::map, {}, {"none", "balanced", "rare"}},
                [](const Setting& value, Config& config) -> std::string {
                  config.class_weights.reset();
                  if (value.is("none")) return "none";
                  config.class_weights = value;
                  if (value.kind != Setting::Kind::map)
                    return value.as_choice(std::vector<std::string>{"none", "balanced", "rare"});
                  for (const Setting& item : value.items) item.as_real({1e-6, 1e6});
                  return yaml_flow(value);
                });
}

KeyType keys_and_values(std::optional<Setting> Config::* field, const std::string& form) {
  return simple(form, {Kind::map}, [=](const Setting& value, Config& config) {
    if (value.kind != Setting::Kind::map) value.reject_as_not(form);
    config.*field = value;
    return without_secrets(yaml_flow(value));
  });
}

KeyType logarithm_base() {
  static constexpr Bounds kBases{1, 1e30, true};
  return simple("e, or more than 1", {Kind::real, kBases, {"e"}},
                [](const Setting& value, Config& config) {
                  config.log_base = value.is("e") ? std::numbers::e : value.as_real(kBases);
                  return value.is("e") ? "e" : yaml_real(config.log_base);
                });
}

// The resolved config holds the file's content, so that it stands alone.
KeyType augmenters() {
  return {"{AUGMENTER: {...}}, or the path of a YAML file of that",
          {},
          [](const Setting& value, const fs::path& folder, Config& config) -> std::string {
            const Setting all = value.kind == Setting::Kind::scalar
                                    ? read_yaml_file(read_path(value, folder))
                                    : value;
            if (all.kind != Setting::Kind::map && all.kind != Setting::Kind::null) {
              all.reject_as_not("augmenters, such as AddNoise: {scale: 0.1}");
            }
            if (all.items.empty()) return "{}";
            config.augmenters = all;
            return yaml_flow(all);
          }};
}

KeyType columns() {
  return simple("all, a count, or a list of indices or names", {Kind::text, {}, {"all"}, true},
                read_columns);
}

KeyType layers() {
  return simple("list of layers", {}, [](const Setting& value, Config& config) {
    config.layers = value;
    std::string lines;
    for (const Setting& layer : value.as_list()) lines += "\n    - " + yaml_flow(layer);
    return lines;
  });
}

KeyType stop_command() {
  return {"text, or {run, folder}",
          {},
          [](const Setting& value, const fs::path& folder, Config& config) {
            const Setting* command = &value;
            config.stop_command_folder = folder;
            if (value.kind == Setting::Kind::map) {
              value.as_map(std::vector<std::string>{"run", "folder"});
              command = value.find("run");
              if (command == nullptr) value.reject("run is missing; write {run: ./check.sh}");
              if (const Setting* given = value.find("folder"))
                config.stop_command_folder = read_path(*given, folder);
            }
            config.stop_command = command->as_text();
            return fmt::format("{{run: {}, folder: {}}}", yaml_text(config.stop_command),
                               yaml_text(config.stop_command_folder.string()));
          }};
}

}  // namespace trainhost::key_types
