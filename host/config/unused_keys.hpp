// The keys that ModelZoo accepts, and that do nothing here.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace trainhost {

struct UnusedKeys {
  std::string section;
  std::vector<std::string> leaves;  // a * at the end stands for any text
  std::string reason;
  bool is_slip = false;  // of ModelZoo's own examples, and an error in any other config
};

const std::vector<UnusedKeys>& unused_keys();

// Empty for any other key.
std::optional<std::string> reason_unused(const std::string& key, bool is_modelzoo);

}  // namespace trainhost
