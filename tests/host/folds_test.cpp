// No fold trains on a row, a file or a later moment of what it holds out.
#include "data/folds.hpp"

#include <set>

#include "base/random.hpp"
#include "search/blend.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

// Every row holds its own number, 1000 * file + row.
class NumberedRows : public ::testing::Test {
 protected:
  void add(const std::string& name, int rows) {
    std::string text = "value\n";
    for (int row = 0; row < rows; ++row) text += fmt::format("{}.0\n", (1000 * files) + row);
    folder.write(fmt::format("data/{}{:03}.csv", name, files++), text);
  }

  Dataset load(std::vector<std::string> overrides) const {
    overrides.insert(
        overrides.end(),
        {"dataset.input_data_path=" + (folder.path() / "data").string(),
         "dataset.split_factor=[0.8, 0, 0.2]", feature_key("data_proc_transforms=[SimpleWindow]"),
         feature_key("frame_size=8"), feature_key("hop=2"), "dataset.time_column=none",
         "training.keep_weights=last"});
    Config config = pinned_with(overrides);
    config.wants_folds = true;
    return load_dataset(config);
  }

  // The rows that a window reads, or with `horizon` those that it forecasts.
  static std::set<float> rows_of(const Dataset& dataset, std::span<const Window> windows,
                                 int64_t horizon = 0) {
    std::set<float> rows;
    for (const Window& window : windows) {
      for (int64_t i = 0; i < (horizon > 0 ? horizon : 8); ++i)
        rows.insert(horizon > 0 ? dataset.targets_of(window)[i]
                                : dataset.values[window.offset + i]);
    }
    return rows;
  }

  ScratchFolder folder;
  int files = 0;
};

TEST_F(NumberedRows, FilesStayWholeAndEachIsHeldOutOnce) {
  for (int i = 0; i < 20; ++i) add(i % 2 == 0 ? "a/" : "b/", 30 + i);
  const Dataset dataset = load({"training.augment_config={Reverse: {}}"});
  const Folds folds(dataset);
  ASSERT_EQ(folds.count, 5);
  ASSERT_EQ(dataset.lineages.size(), dataset.training.size());
  EXPECT_EQ(folds.held.size(), dataset.original_training().size());
  for (int64_t fold = 0; fold < folds.count; ++fold) {
    const Dataset own = folds.data_of(dataset, fold, true);
    EXPECT_EQ(own.copy_count * 2, own.training.size());
    EXPECT_EQ((own.training.size() / 2) + own.validation.size(), folds.held.size());
    std::set<int> trained;
    for (const float row : rows_of(own, own.training)) trained.insert(static_cast<int>(row) / 1000);
    for (const float row : rows_of(own, own.validation))
      EXPECT_FALSE(trained.contains(static_cast<int>(row) / 1000));
    EXPECT_GT(std::ranges::count(own.validation, 0, &Window::label), 0);
    EXPECT_GT(std::ranges::count(own.validation, 1, &Window::label), 0);
  }
}

TEST_F(NumberedRows, AForecastTrainsOnlyOnTargetsBeforeThoseThatItHoldsOut) {
  add("", 500);
  const Dataset dataset = load({"common.task_type=forecasting", feature_key("forecast_horizon=5")});
  const Folds folds(dataset);
  ASSERT_EQ(folds.count, 3);
  for (int64_t fold = 0; fold < folds.count; ++fold) {
    const Dataset own = folds.data_of(dataset, fold, true);
    const std::set<float> held = rows_of(own, own.validation, 5);
    EXPECT_NEAR(*held.begin() - *rows_of(own, own.training, 5).rbegin(), 2, 1);
    EXPECT_LT(*held.rbegin(), *rows_of(dataset, dataset.test, 5).begin());
  }
}

TEST_F(NumberedRows, ClassesOfOneFileEachAreDividedByTimeWithNoSharedRow) {
  add("a/", 300);
  add("b/", 200);
  const Dataset dataset = load({"dataset.split_type=within_files"});
  const Folds folds(dataset);
  ASSERT_EQ(folds.kind, Folds::Kind::time);
  for (int64_t fold = 0; fold < folds.count; ++fold) {
    const Dataset own = folds.data_of(dataset, fold, true);
    const std::set<float> trained = rows_of(own, own.training);
    const std::set<float> held = rows_of(own, own.validation);
    EXPECT_LT(*std::prev(trained.lower_bound(1000)), *held.begin());
    EXPECT_LT(*trained.rbegin(), *held.lower_bound(1000));
  }
}

TEST_F(NumberedRows, ABlendSharesOutAmongUnlikeErrorsAndLeavesOutAWorseModel) {
  for (int i = 0; i < 100; ++i) add(i % 2 == 0 ? "a/" : "b/", 40);
  const Folds folds(load({}));
  Random random(0, Random::Purpose::generated_data, 0);
  const std::vector<float> truths(folds.held.size());
  std::vector<std::vector<float>> errors(3, truths);
  for (size_t i = 0; i < truths.size(); ++i) {
    errors[0][i] = static_cast<float>(random.normal());
    errors[1][i] = static_cast<float>(std::numbers::sqrt2 * random.normal());
    errors[2][i] = 3 * errors[0][i];
  }
  const std::vector<std::span<const float>> answers(errors.begin(), errors.end());
  // The best weights are as the inverses of the variances.
  const std::vector<double> weights = blend_weights(answers, truths, folds, 3);
  EXPECT_NEAR(weights[0], 2.0 / 3, 0.05);
  EXPECT_NEAR(weights[1], 1.0 / 3, 0.05);
  EXPECT_EQ(weights[2], 0);
  EXPECT_EQ(blend_weights(answers, truths, folds, 1), (std::vector<double>{1, 0, 0}));
}

}  // namespace
}  // namespace trainhost::testing
