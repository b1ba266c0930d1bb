#include "train/recipe.hpp"

#include <random>

#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

Config recipe_for(const RecipeFacts& facts, const std::vector<std::string>& overrides = {}) {
  Config config = load_config(source_folder() / "configs/quickstart.yaml", overrides);
  config.choose("training.augment_config", "none");  // chosen as the data is read
  choose_recipe(config, facts);
  return config;
}

RecipeFacts series_of(int64_t training, int64_t validation, double flops = 1e6) {
  return {.training_samples = training,
          .distinct_training = training,
          .distinct_validation = validation,
          .is_raw_series = true,
          .flops = flops};
}

int64_t updates_of(const Config& config, int64_t samples) {
  return config.training_epochs * (1 + ((samples - 1) / config.batch_size.value_or(samples)));
}

TEST(Recipe, AnySizeOfDataGetsEnoughUpdatesAndNoKeyStaysOpen) {
  std::mt19937 random(0);
  for (int i = 0; i < 100; ++i) {
    const auto samples = static_cast<int64_t>(2 + (random() % (1U << (1 + (random() % 26)))));
    const double flops = std::pow(10, 2 + (random() % 9));
    const Config config = recipe_for(series_of(samples, samples / 2, flops));
    EXPECT_GE(updates_of(config, samples), 300) << samples << " samples of " << flops;
    EXPECT_GE(config.batch_size, 2);
    for (const std::string& key : config.open_keys) EXPECT_FALSE(key.starts_with("train")) << key;
  }
}

TEST(Recipe, ASmallValidationSplitNeitherStopsNorPicksUnlessItIsAskedTo) {
  const Config small = recipe_for(series_of(60, 30));
  EXPECT_EQ(small.keep_weights, "last");
  EXPECT_FALSE(small.early_stopping);
  for (const Config& judged :
       {recipe_for(series_of(2000, 1000)), recipe_for(series_of(60, 30), {"training.monitor=loss"}),
        recipe_for(series_of(60, 30), {"training.early_stopping=true"})}) {
    EXPECT_EQ(judged.keep_weights, "best");
    EXPECT_TRUE(judged.early_stopping);
  }
}

TEST(Recipe, WhatIsGivenIsKeptAndTheRestSuitsIt) {
  const Config fast = recipe_for(series_of(500, 0), {"training.learning_rate=0.1"});
  EXPECT_EQ(fast.learning_rate, 0.1);
  EXPECT_EQ(fast.optimizer, "sgd");
  const Config brief = recipe_for(series_of(500, 0), {"training.training_epochs=3"});
  EXPECT_EQ(brief.training_epochs, 3);
  EXPECT_EQ(brief.perturbation, 0);
  const Config exact = recipe_for(series_of(500, 0), {"training.optimizer=lbfgs"});
  EXPECT_EQ(exact.perturbation, 0);
}

}  // namespace
}  // namespace trainhost::testing
