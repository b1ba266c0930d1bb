// The columns that a config's key names.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

// Finds a column by its name, or else by that name in any case.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const std::string> names);

  bool contains(const std::string& name) const;
  // The columns that have this name, in their order.
  std::vector<size_t> all(const std::string& name) const;
  // Rejects a name that no column has, or several. `where` and the config's `key` are for messages.
  size_t find(const std::string& name, const std::string& where, const std::string& key) const;

 private:
  std::span<const std::string> names_;
  std::multimap<std::string, size_t> any_case_;
};

// Positions among `count` columns, in the order chosen. `names` is empty without a header.
std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where,
                                   const std::string& key);

}  // namespace trainhost
