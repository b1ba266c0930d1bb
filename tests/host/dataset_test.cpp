#include "data/dataset.hpp"
#include "base/digest.hpp"

#include <map>
#include <numeric>
#include <random>

#include "base/cache.hpp"
#include "data/split.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Every row has its own number, 1000 * file + row: first negated, then as it is.
class Folders : public ::testing::Test {
 protected:
  void add(const std::string& label, int rows, const std::string& root = "data/classes") {
    std::string text;
    for (int row = 0; row < rows; ++row)
      text += fmt::format("-{0}.0,{0}.0\n", (1000 * files) + row);
    folder.write(fmt::format("{}/{}/{:03}.csv", root, label, files++), text);
  }

  Dataset load(int frame, std::vector<std::string> overrides = {}) const {
    overrides.push_back("dataset.input_data_path=" + (folder.path() / "data").string());
    if (frame > 0) {
      overrides.emplace_back(
          "data_processing_feature_extraction.data_proc_transforms=[SimpleWindow]");
      overrides.push_back(fmt::format("data_processing_feature_extraction.frame_size={}", frame));
    }
    return load_dataset(pinned_with(overrides));
  }

  static std::vector<float> sample(const Dataset& dataset, const Window& window) {
    std::vector<float> values(sdk::element_count(dataset.sample_shape));
    int64_t label = 0;
    dataset.gather(std::span(&window, 1), values.data(), &label);
    return values;
  }

  ScratchFolder folder;
  int files = 0;
};

TEST_F(Folders, WindowsStartAHopApartAndShortTailsAreDropped) {
  add("b", 9);
  add("a", 4);
  const Dataset dataset =
      load(4, {"dataset.split_factor=[1]", "data_processing_feature_extraction.stride_size=0.5"});
  EXPECT_THAT(dataset.labels, ElementsAre("a", "b"));
  EXPECT_THAT(dataset.sample_shape, ElementsAre(2, 4));
  ASSERT_EQ(dataset.training.size(), 1 + 3);
  EXPECT_THAT(sample(dataset, dataset.training[3]), ElementsAre(-4, -5, -6, -7, 4, 5, 6, 7));
  EXPECT_EQ(dataset.training[3].label, 1);
  EXPECT_EQ(dataset.values.size(), 2 * (9 + 4));
}

TEST_F(Folders, NoRowOrFileIsInTwoSplits) {
  std::mt19937 random(4);
  for (int i = 0; i < 21; ++i) add(std::to_string(i % 3), 120 + static_cast<int>(random() % 99));
  for (int trial = 0; trial < 20; ++trial) {
    const bool within = trial % 2 == 0;
    const Dataset dataset =
        load(2 + static_cast<int>(random() % 9),
             {within ? "dataset.split_type=within_files" : "dataset.split_type=amongst_files",
              fmt::format("dataset.split_factor=[0.{}]", 3 + (random() % 6)),
              fmt::format("data_processing_feature_extraction.stride_size=0.{}", random() % 10)});
    std::map<int, const void*> owners;
    for (const auto* split : {&dataset.training, &dataset.validation, &dataset.test}) {
      ASSERT_FALSE(split->empty());
      for (const Window& window : *split) {
        for (const float value : sample(dataset, window)) {
          const int row = std::abs(static_cast<int>(value));
          ASSERT_EQ(owners.try_emplace(within ? row : row / 1000, split).first->second, split);
          ASSERT_EQ(row / 1000 % 3, window.label);
        }
      }
    }
  }
}

TEST_F(Folders, SeparateTestDataKeepsTheLabelsNumbers) {
  for (int i = 0; i < 6; ++i) add(i < 3 ? "a" : "b", 4);
  add("b", 4, "held_out");
  const std::string key = "testing.test_data=" + (folder.path() / "held_out").string();
  const Dataset dataset = load(0, {key});
  EXPECT_EQ(dataset.training.size(), 4);
  EXPECT_EQ(dataset.validation.size(), 2);
  ASSERT_EQ(dataset.test.size(), 1);
  EXPECT_EQ(dataset.test[0].label, 1);
  EXPECT_EQ(sample(dataset, dataset.test[0]).back(), 6003);
  add("c", 4, "held_out");
  EXPECT_THAT(rejection([&] { load(0, {key}); }), HasSubstr("has no class \"c\""));
}

TEST_F(Folders, NamedColumnsAreMatchedAcrossFiles) {
  folder.write("data/a/1.CSV", "x,y\n1,2\n");
  folder.write("data/a/.DS_Store", "junk");
  folder.write("data/b/1.csv", "Y,X\n4,3\n");
  EXPECT_THAT(load(0, {"dataset.split_factor=[1]"}).values, ElementsAre(1, 2, 3, 4));
  folder.write("data/b/2.csv", "x,z\n4,3\n");
  EXPECT_THAT(rejection([&] { load(0); }), HasSubstr("2.csv: has no column \"y\""));
}

TEST_F(Folders, WhatCannotBeTrainedOnIsExplained) {
  EXPECT_THAT(rejection([&] { load(4); }), HasSubstr("does not exist"));
  add("a", 8);
  EXPECT_THAT(rejection([&] { load(4); }), HasSubstr("of one class"));
  add("b", 5);
  EXPECT_THAT(rejection([&] { load(4); }), HasSubstr("too few files for a validation split"));
  EXPECT_THAT(rejection([&] { load(9); }), HasSubstr("8 rows, fewer than a frame of 9"));
  EXPECT_THAT(rejection([&] { load(6); }), HasSubstr("no training file of class \"b\""));
  EXPECT_THAT(rejection([&] { load(0); }), HasSubstr("001.csv: has 5 rows, but"));
  folder.write("data/classes/b/wide.csv", "1,2,3\n");
  EXPECT_THAT(rejection([&] { load(4); }), HasSubstr("wide.csv: has 3 data columns"));
}

TEST(Digest, IsXxh3OfTheWholeWhateverThePartsLengths) {
  EXPECT_EQ(Digest().hex(), "99aa06d3014798d86001c324468d497f");  // as xxHash publishes it
  std::mt19937 random(0);
  for (int trial = 0; trial < 500; ++trial) {
    Digest digest;
    std::string whole;
    for (int parts = 0; parts < 3; ++parts) {
      std::string part(random() % (parts == 2 ? 256 : 2048), '\0');
      for (char& byte : part) byte = static_cast<char>(random());
      const uint64_t size = part.size();
      whole.append(reinterpret_cast<const char*>(&size), sizeof size).append(part);
      digest.add(part);
    }
    const XXH128_hash_t expected = XXH3_128bits(whole.data(), whole.size());
    ASSERT_EQ(digest.hex(), fmt::format("{:016x}{:016x}", expected.high64, expected.low64));
  }
}

TEST(Split, CountsFollowModelZooAndLeaveNoShareEmpty) {
  EXPECT_THAT(split_counts(200, {0.6, 0.3, 0.1}), ElementsAre(120, 60, 20));
  EXPECT_THAT(split_counts(19, {0.6, 0.3, 0.1}), ElementsAre(11, 5, 3));
  EXPECT_THAT(split_counts(100, {0.29, 0.71, 0}), ElementsAre(29, 71, 0));
  EXPECT_THAT(split_counts(3, {0.6, 0.3, 0.1}), ElementsAre(1, 1, 1));
  EXPECT_THAT(split_counts(1, {0.6, 0.3, 0.1}), ElementsAre(1, 0, 0));
  for (int64_t count = 3; count < 60; ++count) {
    for (int first = 1; first <= 10; ++first) {
      for (int second = 0; first + second <= 10; ++second) {
        const Shares shares{first / 10.0, second / 10.0, (10 - first - second) / 10.0};
        const auto counts = split_counts(count, shares);
        ASSERT_EQ(std::reduce(counts.begin(), counts.end()), count);
        for (size_t split = 0; split < 3; ++split) ASSERT_EQ(counts[split] > 0, shares[split] > 0);
      }
    }
  }
}

}  // namespace
}  // namespace trainhost::testing
