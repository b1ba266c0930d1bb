// What traced models cost, and how they are shown.
#include "model/layer_costs.hpp"

#include <trainhost/sdk/costs.hpp>
#include <trainhost/torch/memory.hpp>

#include "model/rewriting.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

std::vector<LayerReview> reviews_of(const sdk::Program& program) {
  return review_layers(program, std::vector<std::string>(program.nodes.size(), "fp32"), 0);
}

Model wholly_decomposed(Model model) {
  model.program =
      lowered_unless(model.program, [](const sdk::Node& /*node*/) { return false; }).program;
  return model;
}

TEST(LayerCosts, AreTheSameOnceAModelIsDecomposed) {
  const Model model = model_of(
      "[{op: conv1d, out_channels: 6, kernel_size: 3}, transpose, {op: attention, num_heads: 2}, "
      "flatten, linear]",
      {2, 9}, 4);
  const double first = 7 * 6 * 2 * 3;
  const double others = (4 * 7 * 6 * 6) + (2 * 7 * 7 * 6) + (42 * 4);
  for (const Model& each : {model, wholly_decomposed(model)}) {
    EXPECT_EQ(sdk::multiply_adds(each.program), first + others);
    // The first layer's input needs no gradient.
    EXPECT_EQ(training_flops(each), 2 * ((2 * first) + (3 * others)));
  }
}

TEST(LayerCosts, OfACompositeAreThoseOfItsSteps) {
  const Model model = model_of(
      "[trend_filters, {op: conv_transpose1d, out_channels: 2, kernel_size: 3, stride: 2}, "
      "flatten, linear]",
      {2, 10}, 4);
  const std::vector<LayerReview> layers = reviews_of(model.program);
  EXPECT_EQ(layers.at(0).multiply_adds, 10 * (126 + (6 * 31)));  // the rises' and the peaks' taps
  EXPECT_EQ(layers.at(1).multiply_adds, 10 * 17 * 2 * 3);
}

TEST(LayerRows, JoinALayersStepsAndCountEachVariableOnce) {
  const Model model = model_of("[{op: gru, hidden_size: 3}, linear]", {2, 20}, 4);
  const sdk::Program program = lowered_unless(model.program, [](const sdk::Node& node) {
                                 return node.op == "linear";
                               }).program;
  ASSERT_GT(std::ranges::count(program.nodes, "linear", &sdk::Node::op), 20);
  const std::vector<LayerReview> layers = reviews_of(program);
  EXPECT_EQ(std::ranges::count(layers, "0", &LayerReview::name), 1);
  EXPECT_THAT(layers.at(0).op, ::testing::StartsWith("linear +"));
  EXPECT_EQ(layers.at(0).parameters, 9 * (2 + 3 + 2));
  int64_t parameters = 0;
  for (const LayerReview& layer : layers) parameters += layer.parameters;
  EXPECT_EQ(parameters, program.parameter_count());
}

TEST(KitMemory, OfWhatWeightsAloneDecideDoesNotGrowWithTheBatch) {
  const sdk::Program program =
      wholly_decomposed(model_of("[{op: linear, out_features: 1000}]", {1000}, 1000)).program;
  const auto bytes = [&](int64_t samples) {
    const ThMemoryEstimate estimate =
        kit::estimate_memory(program, {0, samples, "", "", {}}, false);
    return estimate.activation_bytes + estimate.workspace_bytes;
  };
  // A sample has its input, and a few copies of its output.
  EXPECT_THAT((bytes(2000) - bytes(1000)) / 1000,
              ::testing::AllOf(::testing::Ge(8000), ::testing::Le(20'000)));
}

}  // namespace
}  // namespace trainhost::testing
