#include "config/key_types.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "config/yaml.hpp"
#include "text/text.hpp"

namespace trainhost::key_types {
namespace {

namespace fs = std::filesystem;

// For the types that have no use for the folder.
template <class Read>
KeyType simple(std::string description, const Read& read) {
  return {std::move(description),
          [read](const Setting& value, const fs::path& /*folder*/, Config& config) -> std::string {
            return read(value, config);
          }};
}

template <class Value, class Read>
KeyType auto_or(const std::string& description, std::optional<Value> Config::* field, Read read) {
  return simple("auto, or " + description, [=](const Setting& value, Config& config) {
    if (value.is("auto")) return std::string("auto");
    config.*field = read(value);
    return fmt::format("{}", *(config.*field));
  });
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
  if (data.shape.empty() || data.shape.size() > 2) {
    required("shape").reject("expected [channels, length] or [features]");
  }
  if (values > kMaxValues) value.reject("more than 2^31 values; ask for fewer or smaller samples");
  config.synthetic = data;
  return fmt::format("{{samples: {}, shape: {}, classes: {}}}", data.samples,
                     sdk::describe(data.shape), data.classes);
}

std::string read_split_shares(const Setting& value, Config& config) {
  const std::vector<Setting> given =
      value.kind == Setting::Kind::scalar ? std::vector{value} : value.as_list();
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
std::vector<Element> distinct(const Setting& list, const auto& read) {
  std::vector<Element> elements;
  for (const Setting& item : list.items) {
    Element element = read(item);
    if (std::ranges::count(elements, element) > 0) item.reject("this column is listed twice");
    elements.push_back(std::move(element));
  }
  return elements;
}

std::string read_columns(const Setting& value, Config& config) {
  constexpr int64_t kMaxColumns = 1'000'000;
  if (value.is("all")) return "all";
  if (value.kind != Setting::Kind::list) {
    const int64_t count = value.as_integer(1, kMaxColumns);
    config.variables = count;
    return std::to_string(count);
  }
  if (value.items.empty()) value.reject("the list is empty; name a column, or write all");
  if (std::ranges::all_of(value.items,
                          [](const Setting& item) { return parse_real(item.text).has_value(); })) {
    config.variables = distinct<int64_t>(
        value, [](const Setting& item) { return item.as_integer(0, kMaxColumns); });
    return yaml_flow(value);
  }
  auto names = distinct<std::string>(value, [](const Setting& item) { return item.as_text(); });
  config.variables = names;
  std::ranges::transform(names, names.begin(), yaml_text);
  return fmt::format("[{}]", fmt::join(names, ", "));
}

}  // namespace

KeyType text(std::string Config::* field) {
  return simple("text", [=](const Setting& value, Config& config) {
    return yaml_text(config.*field = value.as_text());
  });
}

KeyType choice(std::string Config::* field, const std::vector<std::string>& choices) {
  return simple(fmt::format("{}", fmt::join(choices, ", ")),
                [=](const Setting& value, Config& config) {
                  return config.*field = value.as_choice(choices);
                });
}

KeyType path(fs::path Config::* field) {
  return {"path", [=](const Setting& value, const fs::path& folder, Config& config) {
            std::string given = value.as_text();
            if (given.empty()) return yaml_text("");
            if (given.find("://") != std::string::npos) {
              value.reject("URLs are not supported; download the data and give its path");
            }
            const char* home = std::getenv("HOME");
            if (given.starts_with("~/") && home != nullptr) given.replace(0, 1, home);
            std::error_code unreadable;  // whoever opens it reports that
            config.*field = fs::weakly_canonical(folder / given, unreadable);
            if (unreadable) config.*field = folder / given;
            return yaml_text((config.*field).string());
          }};
}

KeyType integer(int64_t Config::* field, int64_t low, int64_t high) {
  return simple(fmt::format("{} to {}", low, high), [=](const Setting& value, Config& config) {
    return std::to_string(config.*field = value.as_integer(low, high));
  });
}

KeyType real(double Config::* field, const Bounds& bounds) {
  return simple(bounds.describe(), [=](const Setting& value, Config& config) {
    return yaml_real(config.*field = value.as_real(bounds));
  });
}

KeyType on_off(bool Config::* field) {
  return simple("true or false", [=](const Setting& value, Config& config) {
    return fmt::format("{}", config.*field = value.as_switch());
  });
}

KeyType auto_or_integer(std::optional<int64_t> Config::* field, int64_t low, int64_t high) {
  return auto_or(fmt::format("{} to {}", low, high), field,
                 [=](const Setting& value) { return value.as_integer(low, high); });
}

KeyType auto_or_on_off(std::optional<bool> Config::* field) {
  return auto_or("0 or 1", field, [](const Setting& value) { return value.as_switch(); });
}

KeyType auto_or_size(std::optional<uint64_t> Config::* field) {
  return auto_or("a size such as 512MiB", field,
                 [](const Setting& value) { return value.as_bytes(); });
}

KeyType generated_data() {
  return simple("{samples, shape, classes}", read_generated_data);
}

KeyType split_shares() {
  return simple("up to 3 shares", read_split_shares);
}

KeyType transforms() {
  return simple("list of: SimpleWindow", [](const Setting& value, Config& config) {
    const std::vector<std::string> known{"SimpleWindow"};
    for (const Setting& item : value.as_list()) item.as_choice(known);
    config.windowed = !value.items.empty();
    return config.windowed ? "[SimpleWindow]" : "[]";
  });
}

KeyType columns() {
  return simple("all, a count, or a list of indices or names", read_columns);
}

KeyType layers() {
  return simple("list of layers", [](const Setting& value, Config& config) {
    config.layers = value;
    std::string lines;
    for (const Setting& layer : value.as_list()) lines += "\n    - " + yaml_flow(layer);
    return lines;
  });
}

}  // namespace trainhost::key_types
