#include "config/key_types.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/url.hpp"
#include "config/yaml.hpp"

namespace trainhost::key_types {
namespace {

namespace fs = std::filesystem;
using Kind = Accepts::Kind;

Accepts whole(int64_t low, int64_t high) {
  return {Kind::whole, {static_cast<double>(low), static_cast<double>(high)}};
}

// Makes the reader of a type that has no use for the folder.
template <class Value, class Read>
Reader<Value> simple(std::string description, Accepts accepts, const Read& read) {
  return {std::move(description), std::move(accepts),
          [read](const Setting& value, const fs::path& /*folder*/, Value& field) -> std::string {
            return read(value, field);
          }};
}

template <class Value, class Read>
Reader<std::optional<Value>> auto_or(const std::string& description, Accepts accepts, Read read) {
  accepts.words = {"auto"};
  return simple<std::optional<Value>>("auto, or " + description, accepts,
                                      [=](const Setting& value, std::optional<Value>& field) {
                                        if (value.is("auto")) return std::string("auto");
                                        field = read(value);
                                        if constexpr (std::is_same_v<Value, double>)
                                          return yaml_real(*field);
                                        return fmt::format("{}", *field);
                                      });
}

constexpr const char* kDuration = "a time such as 90s, 20m or 2h";

double read_duration(const Setting& value) {
  const std::optional<double> seconds = parse_duration(value.as_text());
  if (!seconds) value.reject_as_not(kDuration);
  return *seconds;
}

std::string read_generated_data(const Setting& value, std::optional<GeneratedData>& field) {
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
  field = data;
  return fmt::format("{{samples: {}, shape: {}, classes: {}}}", data.samples,
                     sdk::describe(data.shape), data.classes);
}

std::string read_split_shares(const Setting& value, SplitShares& shares) {
  const std::vector<Setting> given = value.as_items();
  if (given.empty() || given.size() > 3) value.reject("expected [training, validation, test]");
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

std::string read_columns(const Setting& value, ColumnChoice& field) {
  if (value.is("all")) return "all";
  if (value.kind != Setting::Kind::list) {
    const int64_t count = value.as_integer(1, kMillion);
    field = count;
    return std::to_string(count);
  }
  if (value.items.empty()) value.reject("the list is empty; name a column, or write all");
  return read_column_list(value, field);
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

void resolve_backgrounds(Setting& augmenters, const fs::path& folder) {
  for (Setting& augmenter : augmenters.items) {
    for (Setting& argument : augmenter.items) {
      if (augmenter.key == "Background" && argument.key == "path")
        argument.text = read_path(argument, folder).string();
    }
  }
}

template <class Element>
Reader<std::vector<Element>> list_of(const std::string& description, Accepts accepts,
                                     const auto& read, const auto& write) {
  accepts.is_list = true;
  return simple<std::vector<Element>>("list of " + description, accepts,
                                      [=](const Setting& value, std::vector<Element>& field) {
                                        std::vector<std::string> texts;
                                        for (const Setting& item : value.as_items())
                                          texts.push_back(write(field.emplace_back(read(item))));
                                        return fmt::format("[{}]", fmt::join(texts, ", "));
                                      });
}

}  // namespace

Reader<std::string> text(const std::vector<std::string>& words) {
  return simple<std::string>(
      "text", {Kind::text, {}, words},
      [=](const Setting& value, std::string& field) { return yaml_text(field = value.as_text()); });
}

Reader<std::string> choice(const std::vector<std::string>& choices) {
  return simple<std::string>(
      fmt::format("{}", fmt::join(choices, ", ")), {Kind::only_words, {}, choices},
      [=](const Setting& value, std::string& field) { return field = value.as_choice(choices); });
}

Reader<fs::path> path() {
  return {"path", {Kind::path}, [=](const Setting& value, const fs::path& folder, fs::path& field) {
            return yaml_text((field = read_path(value, folder)).string());
          }};
}

Reader<fs::path> path_or_url() {
  return {"path or URL",
          {Kind::path},
          [=](const Setting& value, const fs::path& folder, fs::path& field) {
            const bool is_local = !is_url(value.as_text()) && value.text != kInMemory;
            field = is_local ? read_path(value, folder) : fs::path(value.text);
            return yaml_text(is_url(value.text) ? storable_url(value.text) : field.string());
          }};
}

Reader<int64_t> integer(int64_t low, int64_t high) {
  return simple<int64_t>(fmt::format("{} to {}", low, high), whole(low, high),
                         [=](const Setting& value, int64_t& field) {
                           return std::to_string(field = value.as_integer(low, high));
                         });
}

Reader<double> real(const Bounds& bounds) {
  return simple<double>(bounds.describe(), {Kind::real, bounds},
                        [=](const Setting& value, double& field) {
                          return yaml_real(field = value.as_real(bounds));
                        });
}

Reader<bool> on_off() {
  return simple<bool>("true or false", {Kind::on_off}, [=](const Setting& value, bool& field) {
    return fmt::format("{}", field = value.as_switch());
  });
}

Reader<std::optional<int64_t>> auto_or_integer(int64_t low, int64_t high) {
  return auto_or<int64_t>(fmt::format("{} to {}", low, high), whole(low, high),
                          [=](const Setting& value) { return value.as_integer(low, high); });
}

Reader<std::optional<double>> auto_or_real(const Bounds& bounds) {
  return auto_or<double>(bounds.describe(), {Kind::real, bounds},
                         [=](const Setting& value) { return value.as_real(bounds); });
}

Reader<double> duration() {
  return simple<double>(kDuration, {Kind::text}, [=](const Setting& value, double& field) {
    return yaml_real(field = read_duration(value));
  });
}

Reader<std::optional<double>> auto_or_duration() {
  return auto_or<double>(kDuration, {Kind::text}, &read_duration);
}

Reader<std::optional<double>> auto_or_frequency() {
  return auto_or<double>("a frequency such as 80MHz", {Kind::text},
                         [](const Setting& value) { return value.as_hertz(); });
}

Reader<std::optional<bool>> auto_or_on_off() {
  return auto_or<bool>("0 or 1", {Kind::on_off},
                       [](const Setting& value) { return value.as_switch(); });
}

Reader<std::optional<uint64_t>> auto_or_size() {
  return auto_or<uint64_t>("a size such as 512MiB", {Kind::text},
                           [](const Setting& value) { return value.as_bytes(); });
}

Reader<std::optional<bool>> bit_search() {
  return simple<std::optional<bool>>(
      "to_fit, true or false", {Kind::on_off, {}, {"to_fit"}},
      [](const Setting& value, std::optional<bool>& field) -> std::string {
        if (value.is("to_fit")) return "to_fit";
        return fmt::format("{}", field.emplace(value.as_switch()));
      });
}

Reader<std::optional<GeneratedData>> generated_data() {
  return simple<std::optional<GeneratedData>>("{samples, shape, classes}", {Kind::map},
                                              read_generated_data);
}

Reader<SplitShares> split_shares() {
  return simple<SplitShares>("up to 3 shares", {Kind::real, {0, 1}, {}, true}, read_split_shares);
}

Reader<std::vector<std::string>> names(const std::vector<std::string>& choices) {
  return list_of<std::string>(
      fmt::format("{}", fmt::join(choices, ", ")), {Kind::only_words, {}, choices},
      [=](const Setting& item) { return item.as_choice(choices); }, std::identity());
}

Reader<std::vector<std::string>> texts() {
  return list_of<std::string>(
      "texts", {Kind::text}, [](const Setting& item) { return item.as_text(); }, &yaml_text);
}

Reader<std::vector<int64_t>> integers(int64_t low, int64_t high) {
  return list_of<int64_t>(
      "whole numbers", whole(low, high),
      [=](const Setting& item) { return item.as_integer(low, high); },
      [](int64_t number) { return std::to_string(number); });
}

Reader<std::vector<double>> reals(const Bounds& bounds) {
  return list_of<double>(
      "numbers", {Kind::real, bounds}, [=](const Setting& item) { return item.as_real(bounds); },
      &yaml_real);
}

Reader<ColumnChoice> column_list() {
  return simple<ColumnChoice>(
      "indices or names", {Kind::text, {}, {}, true},
      [=](const Setting& value, ColumnChoice& field) { return read_column_list(value, field); });
}

Reader<ColumnChoice> role_columns() {
  return simple<ColumnChoice>("auto, none, or indices or names",
                              {Kind::text, {}, {"auto", "none"}, true},
                              [=](const Setting& value, ColumnChoice& field) -> std::string {
                                if (value.is("auto")) return "auto";
                                field = std::vector<std::string>();
                                return value.is("none") ? "none" : read_column_list(value, field);
                              });
}

Reader<std::string> pattern() {
  return simple<std::string>(
      "regular expression", {Kind::text}, [=](const Setting& value, std::string& field) {
        if (boost::regex(value.as_text(), boost::regex::no_except).status() != 0)
          value.reject_as_not("a regular expression, such as '^(\\d+)_'");
        return yaml_text(field = value.text);
      });
}

Reader<std::string> text_encoding() {
  return simple<std::string>("text", {Kind::text}, [](const Setting& value, std::string& field) {
    if (!is_known_encoding(value.as_text()))
      value.reject_as_not("an encoding, such as utf-8, utf-16le, windows-1251 or shift_jis");
    return yaml_text(field = lowercase(value.text));
  });
}

Reader<std::optional<int64_t>> header_place() {
  Accepts accepts = whole(0, kMillion);
  accepts.words = {"auto", "none"};
  return simple<std::optional<int64_t>>(
      "auto, none, or a line", accepts,
      [](const Setting& value, std::optional<int64_t>& field) -> std::string {
        if (value.is("auto")) return "auto";
        field = value.is("none") ? -1 : value.as_integer(0, kMillion);
        return value.is("none") ? "none" : std::to_string(*field);
      });
}

Reader<LabelMap> class_renaming() {
  constexpr const char* kForm = "{LABEL: CLASS or null}";
  return simple<LabelMap>(kForm, {Kind::map}, [](const Setting& value, LabelMap& field) {
    if (value.kind != Setting::Kind::map) value.reject_as_not(kForm);
    for (const Setting& item : value.items) {
      field[canonical_text(item.key)] =
          item.kind == Setting::Kind::null ? std::nullopt : std::optional(item.as_text());
    }
    return yaml_flow(value);
  });
}

Reader<std::optional<Setting>> weights_of_classes() {
  return simple<std::optional<Setting>>(
      "none, balanced, rare, or {CLASS: WEIGHT}", {Kind::map, {}, {"none", "balanced", "rare"}},
      [](const Setting& value, std::optional<Setting>& field) -> std::string {
        field.reset();
        if (value.is("none")) return "none";
        field = value;
        if (value.kind != Setting::Kind::map)
          return value.as_choice(std::vector<std::string>{"none", "balanced", "rare"});
        for (const Setting& item : value.items) item.as_real({1e-6, 1e6});
        return yaml_flow(value);
      });
}

Reader<std::optional<Setting>> keys_and_values(const std::string& form) {
  return simple<std::optional<Setting>>(form, {Kind::map},
                                        [=](const Setting& value, std::optional<Setting>& field) {
                                          if (value.kind != Setting::Kind::map)
                                            value.reject_as_not(form);
                                          field = value;
                                          return without_secrets(yaml_flow(value));
                                        });
}

Reader<double> logarithm_base() {
  static constexpr Bounds kBases{1, 1e30, true};
  return simple<double>("e, or more than 1", {Kind::real, kBases, {"e"}},
                        [](const Setting& value, double& field) {
                          field = value.is("e") ? std::numbers::e : value.as_real(kBases);
                          return value.is("e") ? "e" : yaml_real(field);
                        });
}

// The resolved config holds the file's content and a background's whole path, so that it stands
// alone.
Reader<std::optional<Setting>> augmenters() {
  return {"none, {AUGMENTER: {...}}, or the path of a YAML file of that",
          {Kind::anything, {}, {"none"}},
          [](const Setting& value, const fs::path& folder,
             std::optional<Setting>& field) -> std::string {
            field.reset();
            if (value.is("none")) return "none";
            const bool is_file = value.kind == Setting::Kind::scalar;
            const fs::path file = is_file ? read_path(value, folder) : fs::path();
            Setting all = is_file ? read_yaml_file(file) : value;
            if (all.kind != Setting::Kind::map && all.kind != Setting::Kind::null) {
              all.reject_as_not("augmenters, such as AddNoise: {scale: 0.1}");
            }
            if (all.items.empty()) return "{}";
            resolve_backgrounds(all, is_file ? file.parent_path() : folder);
            field = all;
            return yaml_flow(all);
          }};
}

Reader<ColumnChoice> columns() {
  return simple<ColumnChoice>("all, a count, or a list of indices or names",
                              {Kind::text, {}, {"all"}, true}, read_columns);
}

Reader<std::optional<Setting>> layers() {
  return simple<std::optional<Setting>>("list of layers", {},
                                        [](const Setting& value, std::optional<Setting>& field) {
                                          field = value;
                                          std::string lines;
                                          for (const Setting& layer : value.as_list())
                                            lines += "\n    - " + yaml_flow(layer);
                                          return lines;
                                        });
}

Reader<std::optional<Setting>> members() {
  Reader<std::optional<Setting>> reader = layers();
  reader.description = "list of {weight, bagged, KEY: VALUE...}";
  return reader;
}

Reader<StopCommand> stop_command() {
  return {"text, or {run, folder}",
          {},
          [](const Setting& value, const fs::path& folder, StopCommand& field) {
            const Setting* command = &value;
            field.folder = folder;
            if (value.kind == Setting::Kind::map) {
              value.as_map(std::vector<std::string>{"run", "folder"});
              command = value.find("run");
              if (command == nullptr) value.reject("run is missing; write {run: ./check.sh}");
              if (const Setting* given = value.find("folder"))
                field.folder = read_path(*given, folder);
            }
            field.run = command->as_text();
            return fmt::format("{{run: {}, folder: {}}}", yaml_text(field.run),
                               yaml_text(field.folder.string()));
          }};
}

}  // namespace trainhost::key_types
