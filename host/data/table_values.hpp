// A table's cells as the numbers that their roles need.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/corpus.hpp"
#include "data/roles.hpp"
#include "formats/series.hpp"

namespace trainhost {

// Each Store has an element for each of the table's rows, or none where there is no such column.
struct TableValues {
  static constexpr uint32_t kNoLabel = UINT32_MAX;
  static constexpr uint32_t kUnwanted = UINT32_MAX - 1;  // label_map leaves it out

  // NaN where a cell is missing. A category is its code in the corpus, and a date is days since
  // 1970.
  std::vector<Store<double>> features;
  std::vector<Store<double>> targets;
  std::vector<std::string> classes;
  Store<uint32_t> labels;  // among those
  Store<double> times;
  Store<uint32_t> series;  // these three are among the corpus's texts
  Store<uint32_t> groups;
  Store<uint32_t> keys;
  std::vector<bool> is_blank;  // each of the row's cells is
};

// Takes the numbers out of `table`. Rejects a cell that its role cannot have, and throws NotAClass
// for a label that is a fraction. With `has_label`, the answer is a class.
TableValues take_values(Table& table, const Positions& positions, bool has_label,
                        const DataSettings& config, Corpus& corpus);

}  // namespace trainhost
