// Named lists of layers with arguments: the config's own, and those of presets/blocks.yaml.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/setting.hpp"

namespace trainhost {

// model.width: multiplies the channels, features and kernels that layers give as plain numbers. A
// size that is an expression follows from the data or from other layers, and stays.
void scale_widths(Setting& setting, double factor);

class Blocks {
 public:
  // `taken` are the names of the ops.
  Blocks(const std::optional<Setting>& own, const std::vector<std::string>& taken, double width);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return blocks_.contains(name); }

  // The block's layers, with the arguments of `call` in place of their $names.
  Setting expand(const std::string& name, const Setting& call);

 private:
  using Arguments = std::map<std::string, Setting>;

  void substitute(Setting& setting, const Arguments& arguments, const std::string& origin);
  void charge(const Setting& setting, int depth);

  std::map<std::string, Setting> blocks_;
  size_t expanded_bytes_ = 0;
};

}  // namespace trainhost
