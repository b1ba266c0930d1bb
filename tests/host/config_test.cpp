#include "config/config.hpp"

#include <random>

#include "base/text_file.hpp"
#include "config/keys.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ConfigFile : public ::testing::Test {
 protected:
  // `more` starts at line 5, within `training:`.
  Config load(const std::string& more, const std::vector<std::string>& overrides = {}) const {
    return load_text("dataset:\n  input_data_path: data\ntraining:\n  model_name: mlp\n" + more,
                     overrides);
  }
  Config load_text(const std::string& text, const std::vector<std::string>& overrides = {}) const {
    return load_config(folder.write("fan.yaml", text), overrides);
  }

  ScratchFolder folder;
};

TEST_F(ConfigFile, OnlyAConfigThatNamesADeviceGetsModelZoosDefaults) {
  EXPECT_TRUE(load("").is_open("training.optimizer"));
  const Config config = load("", {"common.target_device=F28P55"});
  EXPECT_EQ(config.normalize, "none");
  EXPECT_EQ(config.stride_size, 0.01);
  EXPECT_EQ(config.log_threshold, 1e-100);
  EXPECT_EQ(config.resampling, "plain");
  EXPECT_EQ(config.training_epochs, 10);
  EXPECT_EQ(config.batch_size, 64);
  EXPECT_EQ(config.learning_rate, 0.002);
  EXPECT_EQ(config.optimizer, "sgd");
  EXPECT_EQ(config.weight_decay, 1e-4);
  EXPECT_TRUE(config.is_open("training.early_stopping"));
  EXPECT_EQ(config.compile_model, std::nullopt);
  EXPECT_THAT(config.split_factor, ElementsAre(0.6, 0.3, 0.1));
}

TEST_F(ConfigFile, ValuesAreReadByTheKeysType) {
  const Config config = load(
      "  learning_rate: 1e-3\n  weight_decay: '1e-5'\n  optimizer: AdamW\n  native_amp: True\n"
      "  compile_model: 1\n  early_stopping: no\n  batch_size:\n  memory_limit: 1.5 GiB\n"
      "  training_epochs: 010\ncommon:\n  run_name: no\n");
  EXPECT_EQ(config.learning_rate, 1e-3);
  EXPECT_EQ(config.weight_decay, 1e-5);
  EXPECT_EQ(config.optimizer, "adamw");
  EXPECT_TRUE(config.native_amp);
  EXPECT_EQ(config.compile_model, true);
  EXPECT_FALSE(config.early_stopping);
  EXPECT_TRUE(config.is_open("training.batch_size"));
  EXPECT_EQ(config.memory_limit, 3U << 29U);
  EXPECT_EQ(config.training_epochs, 10);
  EXPECT_EQ(config.run_name, "no");
}

TEST_F(ConfigFile, ErrorsGiveTheFileTheLineAndARemedy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  learnig_rate: 1\n",
       "fan.yaml:5: unknown key training.learnig_rate; did you mean learning_rate?"},
      {"  epochs: 3\n", "did you mean training_epochs?"},
      {"  lr: 3\n", "did you mean learning_rate?"},
      {"  frame_size: 3\n", "did you mean data_processing_feature_extraction.frame_size?"},
      {"tesing: {}\n", "fan.yaml:5: unknown section tesing; did you mean testing?"},
      {"batch_size: 3\n", "did you mean training.batch_size?"},
      {"  seed: 1\n  seed: 2\n", "fan.yaml:6: duplicate key seed, first set at"},
      {"training: {}\n", "fan.yaml:5: duplicate key training"},
      {"  batch_size: 0\n", "fan.yaml:5: training.batch_size: expected a whole number from 1"},
      {"  batch_size: 1.5\n", "but found \"1.5\""},
      {"  batch_size: [1]\n", "but found a list"},
      {"  learning_rate: .nan\n", "fan.yaml:5: training.learning_rate: expected a number"},
      {"  learning_rate: -1\n", "at least 0"},
      {"  learning_rate: 0,01\n", "decimal point"},
      {"  optimizer: adma\n",
       "fan.yaml:5: training.optimizer: unknown value \"adma\"; did you mean adam?"},
      {"  native_amp: 2\n", "expected true or false"},
      {"  memory_limit: lots\n", "such as 512MiB"},
      {"\tseed: 1\n", "fan.yaml:5: indented with a tab"},
      {"  seed: [1\n", "not valid YAML"},
      {"---\ntesting: {}\n", "fan.yaml:6: a second YAML document"},
      {"model:\n  layers: [linear]\n", "training.model_name is also set"},
      {"testing:\n  skip_train: true\n", "testing.model_path must name the run"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(rejection([&] { load(text); }), HasSubstr(message));
  }
  EXPECT_THAT(rejection([&] { load_text(""); }), HasSubstr("expected sections"));
  EXPECT_THAT(rejection([&] { load_text("training: {model_name: mlp}"); }),
              HasSubstr("dataset.input_data_path is missing"));
  EXPECT_THAT(rejection([&] { load_config(folder.path() / "no.yaml", {}); }),
              HasSubstr("no.yaml: cannot be read"));
}

TEST_F(ConfigFile, PathsStartFromTheFileOrForOverridesTheWorkingDirectory) {
  EXPECT_EQ(load("").input_data_path, folder.path() / "data");
  EXPECT_EQ(load("", {"dataset.input_data_path=other"}).input_data_path,
            std::filesystem::current_path() / "other");
}

TEST_F(ConfigFile, OverridesWin) {
  const Config config =
      load("  seed: 1\n", {"training.seed=2", "training.seed=3", "model.layers=[linear]",
                           "dataset.split_factor=[0.8]"});
  EXPECT_EQ(config.seed, 3);
  EXPECT_EQ(config.model_name, "");
  EXPECT_THAT(config.split_factor, ElementsAre(0.8, 0.1, 0.1));
  EXPECT_EQ(
      pinned_with({"dataset.synthetic.samples=99"}).synthetic.value_or(GeneratedData()).samples,
      99);
  EXPECT_THAT(rejection([&] { load("", {"training.sede=1"}); }),
              HasSubstr("--set training.sede=1: unknown key training.sede; did you mean seed?"));
  EXPECT_THAT(rejection([&] { load("", {"training.seed"}); }), HasSubstr("section.key=VALUE"));
  EXPECT_THAT(rejection([&] { load("", {"dataset.split_factor=[0.6, 0.3, 0.3]"}); }),
              HasSubstr("add up to 1.2"));
}

TEST_F(ConfigFile, TheResolvedConfigIsAFixedPointAndKeepsText) {
  const std::string name = "a \"b\": #c\\ \u00e9\n{d}";
  const Config first = load("  weight_decay: 1e-5\n",
                            {"common.run_name=" + yaml_text(name),
                             "data_processing_feature_extraction.variables=['null', 'a, b', '1e3']",
                             "model.layers=[{op: batch_norm, eps: 1e-3}, flatten, linear]"});
  const Config second = load_text(first.resolved);
  EXPECT_EQ(second.resolved, first.resolved);
  EXPECT_EQ(second.run_name, name);
  EXPECT_EQ(second.variables, first.variables);
  EXPECT_THAT(first.resolved, HasSubstr("weight_decay: 1.0e-05\n"));
}

TEST_F(ConfigFile, BombsAreRefused) {
  std::string aliases = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 28; ++i) aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(rejection([&] { load_text(aliases); }), HasSubstr("too many values"));
  EXPECT_THAT(rejection([&] { load_text("a: &a [*a]"); }), HasSubstr("its own container"));
  EXPECT_THAT(rejection([&] { load_text("a: " + std::string(9999, '[')); }), HasSubstr("nested"));
  EXPECT_THAT(rejection([&] { load_text(","); }), HasSubstr("not valid YAML"));
  EXPECT_THAT(rejection([&] { load_text(std::string(2'000'000, '#')); }), HasSubstr("at most"));
}

TEST_F(ConfigFile, ADamagedFileLoadsOrIsRejectedByName) {
  const std::string whole = read_text_file(source_folder() / "configs/ceiling_fan.yaml");
  const std::string_view marks = ":[]{},&*!|>'\"#-? \n\t0e.\xff";
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = whole;
    for (int edit = 0; edit < 3; ++edit)
      text[random() % text.size()] = marks[random() % marks.size()];
    EXPECT_THAT(rejection([&] { load_text(text); }),
                ::testing::AnyOf("(it was accepted)", HasSubstr("fan.yaml")));
  }
}

TEST(KeyReference, TheDocsAreTheTable) {
  EXPECT_THAT(read_text_file(source_folder() / "docs/configuration.md"),
              ::testing::EndsWith(key_reference()))
      << "`./dev lint --fix` renews the end of docs/configuration.md";
}

}  // namespace
}  // namespace trainhost::testing
