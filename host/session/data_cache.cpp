#include "session/data_cache.hpp"

#include "base/clock.hpp"
#include "base/log.hpp"
#include "device/ranks/shared_data.hpp"

namespace trainhost {
namespace {

// Leaves out the fields that only describe the keys.
DataSettings key_of(DataSettings settings) {
  settings.resolved.clear();
  settings.places.clear();
  settings.choices.clear();
  return settings;
}

}  // namespace

Dataset DataCache::load_fold(DataSettings settings) {
  const Clock::time_point start = Clock::now();
  DataSettings key = key_of(settings);
  key.fold = 0;
  if (corpus_key_ == key) {
    logger().debug("the files were read for an earlier fold");
    settings.adopt(corpus_choices_);
  } else {
    corpus_key_.reset();
    corpus_ = {};
    corpus_ = load_corpus(settings, {});
    corpus_choices_ = settings.choices;
    corpus_key_ = std::move(key);
  }
  Dataset dataset = prepare_dataset(settings, corpus_, nullptr);
  dataset.load_seconds = seconds_since(start);
  return dataset;
}

std::shared_ptr<const Dataset> DataCache::load(const DataSettings& settings, const Fitted* trained,
                                               Ranks& ranks) {
  if (pinned_) return pinned_;
  DataSettings key = key_of(settings);
  if (trained == nullptr && dataset_key_ == key) {
    logger().debug("the data was loaded for an earlier run");
    return dataset_;
  }
  dataset_key_.reset();
  dataset_.reset();
  const bool is_fold = settings.folds > 0 && trained == nullptr && !ranks.are_several();
  dataset_ = std::make_shared<Dataset>(load_once_a_machine(
      [&] { return is_fold ? load_fold(settings) : load_dataset(settings, trained); }, ranks));
  if (trained == nullptr) dataset_key_ = std::move(key);
  return dataset_;
}

}  // namespace trainhost
