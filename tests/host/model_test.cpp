#include "model/model.hpp"

#include <algorithm>

#include "model/weights.hpp"
#include "model/zoo.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Zoo, ParameterCountsAreModelZoos) {
  struct Case {
    const char* name;
    sdk::Shape shape;
    int64_t outputs;
    int64_t parameters;
  };
  const std::vector<Case> cases{
      {"CLS_1k_NPU", {1, 512}, 2, 876},
      {"CLS_4k_NPU", {1, 512}, 2, 3692},
      {"CLS_13k_NPU", {1, 512}, 2, 12580},
      {"CLS_ResCat_3k", {1, 128}, 2, 708},
      {"PIRDetection_model_1_t", {1, 25, 25}, 3, 52963},
      {"Lenet5", {1, 28, 28}, 10, 60432},
      {"REGR_1k", {1, 128}, 1, 627},
      {"REGR_2k", {1, 128}, 1, 1803},
      {"REGR_3k", {1, 128}, 1, 4731},
      {"REGR_10k", {1, 128}, 1, 4291},
      {"REGR_13k", {1, 128}, 1, 10179},
      {"FCST_LSTM8", {1, 32}, 1, 361},
      {"FCST_LSTM10", {1, 32}, 1, 531},
      {"AD_17k", {1, 128}, 128, 16705},
      {"AD_Linear", {1, 128}, 128, 9912},
      // As torchvision, LITE's paper (without the head's 66) and Keras count them.
      {"resnet18", {3, 224, 224}, 1000, 11'689'512},
      {"lite", {1, 128}, 2, 9814 + 66},
      {"mlperf_kws", {1, 49, 10}, 12, 23'756},
      {"mlperf_vww", {3, 96, 96}, 2, 216'322},
      {"mlperf_ic", {3, 32, 32}, 10, 78'186},
      {"mlperf_ad", {640}, 640, 267'928}};
  for (const auto& [name, shape, outputs, parameters] : cases) {
    const std::string task =
        name[0] == 'A' || name == std::string("mlperf_ad") ? "anomaly_detection" : "classification";
    EXPECT_EQ(model_of(zoo_layers(name), shape, outputs, {"common.task_type=" + task})
                  .program.parameter_count(),
              parameters)
        << name;
  }
}

TEST(Zoo, AnUnknownNameGetsASuggestion) {
  const auto choose = [](const std::string& name) {
    return choose_model(pinned_with({"training.model_name=" + name}),
                        source_folder() / "configs/models");
  };
  EXPECT_EQ(choose("cls_1k_npu").name, "CLS_1k_NPU");
  EXPECT_THAT(rejection([&] { choose("CLS_13k"); }), HasSubstr("did you mean CLS_13k_NPU?"));
}

TEST(Model, VariablesHaveASequentialsNames) {
  const Model model = model_of(
      "[batch_norm, {op: conv1d, out_channels: 4, kernel_size: 3, bias: false}, flatten,"
      " {op: linear, name: head}]",
      {2, 9}, 5);
  std::vector<std::string> found;
  found.reserve(model.program.variables.size());
  for (const sdk::Variable& variable : model.program.variables) {
    found.push_back(variable.name + sdk::describe(variable.shape));
  }
  EXPECT_THAT(found,
              ElementsAre("0.weight[2]", "0.bias[2]", "0.running_mean[2]", "0.running_var[2]",
                          "1.weight[4, 2, 3]", "head.weight[5, 28]", "head.bias[5]"));
}

TEST(Model, ErrorsNameTheLayersLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"- relu\n- rleu", "layers.yaml:2: [1]: unknown value \"rleu\"; did you mean relu?"},
      {"- {op: conv1d, kernel_size: 3}", "out_channels is missing"},
      {"- {op: conv1d, out_channels: 3, kernal_size: 3}", "did you mean kernel_size?"},
      {"- {op: conv1d, in_channels: 3}", "input sizes are inferred"},
      {"- {op: conv1d, out_channels: 4, kernel_size: 3, groups: 2}", "groups must divide"},
      {"- {op: max_pool1d, kernel_size: 9}", "its kernel spans 9 positions, but its input [3, 8]"},
      {"- {op: max_pool1d, kernel_size: 2, padding: 2}", "at most half"},
      {"- flatten\n- {op: avg_pool1d, kernel_size: 2}", "needs an input of [channels, length]"},
      {"- {op: dropout, p: 1}", "less than 1"},
      {"- linear", "`flatten` or `global_avg_pool`, then `linear`"},
      {"- flatten\n- {op: linear, out_features: 7}", "output is [7], but 3 classes need [3]"},
      {"- global_avg_pool", "no layer has weights"},
      {"- {op: relu, name: a}\n- {op: relu, name: a}", "also called a"},
      {"- {op: attention, num_heads: 3}", "num_heads must divide its 8 features"},
      {"- {op: residual, layers: [linear]}", "turn [3, 8] into [3, 3]"},
      {"- residual", "layers is missing"},
      {"- {linear: 3}", "expected a layer such as"},
      {"- {op: conv1d, out_channels: 16000000, kernel_size: 1, padding: 60000}", "more than"}};
  for (const auto& [layers, message] : cases) {
    EXPECT_THAT(rejection([&] { model_of(layers, {3, 8}, 3); }), HasSubstr(message));
  }
}

TEST(Weights, FollowTheSeedAndPyTorchsDistribution) {
  const std::string layers = "[batch_norm, {op: linear, out_features: 300}, linear]";
  const Weights weights = initial_weights(model_of(layers, {100}, 2));
  EXPECT_EQ(weights, initial_weights(model_of(layers, {100}, 2)));
  EXPECT_NE(weights, initial_weights(model_of(layers, {100}, 2, {"training.seed=1"})));
  EXPECT_THAT(weights[0], ::testing::Each(1));
  EXPECT_THAT(weights[2], ::testing::Each(0));
  double squares = 0;
  for (const double weight : weights[4]) squares += weight * weight;
  EXPECT_NEAR(squares / 30000, 0.01 / 3, 1e-4);
  EXPECT_NEAR(std::ranges::max(weights[4]), 0.1, 1e-3);
  EXPECT_NEAR(std::ranges::min(weights[4]), -0.1, 1e-3);
}

}  // namespace
}  // namespace trainhost::testing
