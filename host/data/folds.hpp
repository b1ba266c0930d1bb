// Folds within the training split, by which models are compared. The test split has no part in
// them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/dataset.hpp"

namespace trainhost {

// In place of a fold's number: all of the training split.
inline constexpr int64_t kWhole = -1;

// With testing.conformal, whether a validation sample sizes the intervals, and so may choose
// nothing.
inline bool is_for_calibration(size_t place) {
  return place % 2 == 0;
}

struct Folds {
  enum class Kind : uint8_t {
    validation,  // the data's validation split is the one fold
    time,        // each fold trains on all that comes before the block that it holds out
    units,       // groups, series or files are dealt whole
    samples,     // every sample is a unit
  };

  // A sample that a fold holds out and is scored on.
  struct Held {
    Window window;
    int64_t fold = 0;
    int64_t row = -1;     // in the training split
    int64_t cluster = 0;  // samples of two clusters say little of each other
  };

  // The data set has its lineages. `count` is 0 where nothing can be held out.
  // With `is_conformal`, the validation samples that will size the intervals are left out.
  explicit Folds(const Dataset& dataset, bool is_conformal = false);

  bool trains_on(int64_t fold, size_t row) const {
    return fold == kWhole || ((masks_[row] >> static_cast<unsigned>(fold)) & 1U) != 0;
  }
  // Those that a fold holds out, or with kWhole that any does, in the order of `held`.
  std::vector<Window> held_windows(int64_t fold) const;
  // The data set of one fold. With `validates`, what the fold holds out is its validation split.
  Dataset data_of(const Dataset& dataset, int64_t fold, bool validates) const;
  // "5 folds by group"
  std::string describe(const Dataset& dataset) const;

  Kind kind = Kind::validation;
  int64_t count = 1;
  std::vector<Held> held;  // a bounded choice of them, by fold
  int64_t clusters = 0;

 private:
  void divide_time(const Dataset& dataset);
  // False if some class has too few units.
  bool deal_units(const Dataset& dataset);
  void thin_and_cluster(const Dataset& dataset);

  std::vector<uint8_t> masks_;  // by training row, a bit for each fold that trains on it
};

// At most `most` of the numbers below `count`, spread evenly but in no step with any period.
std::vector<size_t> spread_choice(size_t count, size_t most);

}  // namespace trainhost
