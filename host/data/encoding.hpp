// How a table's row becomes a model's input: what is learnt from the training rows for that, and
// its use. ONNX and the C do the same.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/corpus.hpp"
#include "data/scaling.hpp"
#include "data/split.hpp"

namespace trainhost {

inline constexpr float kDaysInYear = 365.25F;
inline constexpr float kDaysInWeek = 7;

// The encoding of one column. It gives these inputs, and then a 1 or 0 for a missing cell if it is
// flagged:
//   a number or a boolean  itself, normalised
//   a category             a 1 in the place of its own and 0 in the others; all 0 for an unseen one
//   a date, in days        its distance from `fill` in `spread`s, and the sine and the cosine of
//                          its place in the year and in the week
struct ColumnCode {
  ColumnKind kind = ColumnKind::number;
  std::vector<std::string> categories{};  // sorted; the empty one stands for a missing cell
  double fill = 0;                        // the training rows' mean, after `scale`
  double spread = 1;
  bool is_flagged = false;  // the training rows had missing cells
  bool is_wide = false;     // a float would lose its low digits

  bool is_number() const { return kind != ColumnKind::category && kind != ColumnKind::date; }
  int64_t width() const;
};

// One for each channel of a table; none for other data.
using Encoding = std::vector<ColumnCode>;

int64_t encoded_width(const Encoding& encoding);
// Whether the input is more than the row's numbers with their holes filled.
bool expands(const Encoding& encoding);
// For each input, the channel that it comes from.
std::vector<int64_t> channels_of_inputs(const Encoding& encoding);

Encoding fit_encoding(const Corpus& corpus, std::span<const Piece> training);

// Gives each category its place in the encoding, or -1, and fills the holes that need no flag.
void encode_values(const Encoding& encoding, Corpus& corpus);

// The row's numbers are normalised by `scaling` already. NaN is a missing cell.
void encode_row(const Encoding& encoding, const Scaling& scaling, const float* row, float* inputs);

}  // namespace trainhost
