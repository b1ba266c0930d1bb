#include "model/blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "model/expression.hpp"

namespace trainhost {

void scale_widths(Setting& setting, double factor) {
  static const std::set<std::string> widths{"out_channels", "out_features", "hidden_size",
                                            "kernels"};
  if (factor == 1) return;
  for (Setting& item : setting.items) scale_widths(item, factor);
  const std::optional<double> size = parse_real(setting.text);
  const bool is_width = widths.contains(setting.key) || (setting.key == "groups" && size > 1);
  if (!size || !is_width) return;
  const double wanted = *size * factor;
  const double unit = setting.key == "kernels" ? 8 : (wanted < 6 ? 1 : 4);
  setting.text = fmt::format("{:.0f}", unit * std::max(1.0, std::round(wanted / unit)));
}

Blocks::Blocks(const std::optional<Setting>& own, const std::vector<std::string>& taken,
               double width) {
  const std::vector<std::string> keys{"arguments", "layers"};
  for (const Setting& table :
       {read_yaml_file(installed_data("presets") / "blocks.yaml"), own.value_or(Setting())}) {
    for (const Setting& block : table.items) {
      block.as_map(keys);
      if (block.find("layers") == nullptr) block.reject("a block needs `layers:`");
      const Setting* arguments = block.find("arguments");
      if (arguments != nullptr && arguments->kind != Setting::Kind::map) {
        arguments->reject_as_not("names with their defaults, such as {width: 8, size: null}");
      }
      if (std::ranges::count(taken, lowercase(block.key)) > 0) {
        block.reject("an op has this name; rename the block");
      }
      blocks_[block.key] = block;
      scale_widths(blocks_[block.key], width);
    }
  }
}

std::vector<std::string> Blocks::names() const {
  std::vector<std::string> all;
  all.reserve(blocks_.size());
  for (const auto& [name, block] : blocks_) all.push_back(name);
  return all;
}

Setting Blocks::expand(const std::string& name, const Setting& call) {
  const Setting& block = blocks_.at(name);
  const Setting* listed = block.find("arguments");
  const std::vector<Setting> declared = listed == nullptr ? std::vector<Setting>() : listed->items;
  std::vector<std::string> known{"op", "name"};
  for (const Setting& argument : declared) known.push_back(argument.key);
  if (call.kind == Setting::Kind::map) call.as_map(known);

  const std::string origin = fmt::format("{}, through block {} at ", call.where, name);
  Arguments arguments;
  for (Setting argument : declared) {
    const std::string key = argument.key;
    if (const Setting* given = call.find(key)) {
      argument = *given;
    } else if (argument.kind == Setting::Kind::null) {
      call.reject(fmt::format("{0} is missing; write {{op: {1}, {0}: ...}}", key, name));
    } else {
      substitute(argument, arguments, origin);  // a default may use the arguments before it
    }
    arguments[key] = std::move(argument);
  }
  Setting layers = *block.find("layers");
  substitute(layers, arguments, origin);
  return layers;
}

void Blocks::substitute(Setting& setting, const Arguments& arguments, const std::string& origin) {
  std::string& text = setting.text;
  if (const auto whole = arguments.find(text.substr(text.empty() ? 0 : 1));
      text.starts_with('$') && whole != arguments.end()) {
    charge(whole->second, 0);
    std::string key = std::move(setting.key);
    setting = whole->second;
    setting.key = std::move(key);
    return;
  }
  setting.where.insert(0, origin);
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    const size_t end = end_of_name(text, at);
    const auto found = arguments.find(text.substr(at + 1, end - at - 1));
    if (found == arguments.end()) {
      at = end;
      continue;
    }
    charge(found->second, 0);
    // The mark stays, so that the text is still known for an expression.
    const std::string value = "$(" + found->second.as_text() + ")";
    text.replace(at, end - at, value);
    at += value.size();
  }
  charge({setting.kind, text, {}, setting.key, setting.path, setting.where}, 0);
  for (Setting& item : setting.items) substitute(item, arguments, origin);
}

void Blocks::charge(const Setting& setting, int depth) {
  expanded_bytes_ +=
      sizeof setting + setting.text.size() + setting.where.size() + setting.path.size();
  if (expanded_bytes_ > size_t{64} << 20U || depth > 64) {
    setting.reject("the blocks expand to too much; use fewer");
  }
  for (const Setting& item : setting.items) charge(item, depth + 1);
}

}  // namespace trainhost
