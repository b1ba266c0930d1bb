// The layers that are linear maps within a sample, as tables of terms.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "fused/records.hpp"

namespace trainhost::cuda::fused {

// Between positions, or between elements as PyTorch counts them.
struct Link {
  int32_t to;
  int32_t from;
  float weight;
};

struct LinearMap {
  bool is_by_position = false;
  std::vector<Link> links;
};

// What the node's output gets from its input number `input`.
LinearMap map_of(const sdk::Program& program, const sdk::Node& node, size_t input);

// From [rows, columns] to [columns, rows].
LinearMap transposition(int32_t rows, int32_t columns);

struct Terms {
  int32_t width = 0;
  std::vector<Term> terms;
};

// The table that gives `to` from `from`. The transposed one has the two the other way round.
Terms table_of(const LinearMap& map, const Matrix& from, const Matrix& to, bool is_transposed);

}  // namespace trainhost::cuda::fused
