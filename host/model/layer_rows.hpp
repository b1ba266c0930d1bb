// A program's nodes as the layers that a reader is shown.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string>
#include <vector>

namespace trainhost {

// What is computed from weights alone belongs to the next layer. A layer and the neighbours that
// help it, which are called NAME:OP, are one row.
struct LayerRow {
  std::string name;
  std::string op;             // "matmul +3" for several
  std::vector<size_t> nodes;  // the last gives its output
  int64_t parameters = 0;     // that no earlier row has
};

std::vector<LayerRow> layer_rows(const sdk::Program& program);

// That of its first node which is not in fp32. `precisions` has one for each of the program's.
std::string row_precision(const LayerRow& row, const std::vector<std::string>& precisions);

}  // namespace trainhost
