// The data that one session's runs share.
#pragma once

#include <memory>

#include "data/corpus.hpp"
#include "data/dataset.hpp"
#include "device/ranks/ranks.hpp"

namespace trainhost {

// Runs with equal data settings share one data set. The folds of a cross-validation share what was
// read from the files, and each splits and normalises a copy of that.
class DataCache {
 public:
  // With `trained`, nothing is fitted, and nothing is shared.
  std::shared_ptr<const Dataset> load(const DataSettings& settings, const Fitted* trained,
                                      Ranks& ranks);
  // From now on, `load` gives this data, whatever the settings are.
  void pin(std::shared_ptr<const Dataset> dataset) { pinned_ = std::move(dataset); }

 private:
  Dataset load_fold(DataSettings settings);

  std::shared_ptr<const Dataset> pinned_;
  std::optional<DataSettings> dataset_key_;
  std::shared_ptr<const Dataset> dataset_;
  std::optional<DataSettings> corpus_key_;
  Corpus corpus_;
  ConfigValues corpus_choices_;
};

}  // namespace trainhost
