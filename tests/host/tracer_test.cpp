// What the tracer makes of a model's calls. Their numbers are compared with PyTorch's elsewhere.
#include "model/tracer.hpp"

#include <trainhost/sdk/primitives.hpp>

#include "model/rewriting.hpp"
#include "model/zoo.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using Sizes64 = sdk::Shape;

// Calls on a batch of one, as an importer makes them.
struct Sketch {
  explicit Sketch(sdk::Shape sample) {
    program.inputs = {tracer.input("input", sample).value};
    sample.insert(sample.begin(), 1);
    x = {program.inputs[0], sample};
  }

  Traced weight(const sdk::Shape& shape, bool is_parameter = true) {
    program.variables.push_back({std::to_string(program.variables.size()), shape, is_parameter});
    return tracer.variable(static_cast<int32_t>(program.variables.size() - 1));
  }
  void then(const std::string& op, std::vector<Traced> weights = {},
            const sdk::Attributes& attributes = {}) {
    weights.insert(weights.begin(), x);
    x = tracer.call(op, weights, attributes);
  }
  std::vector<std::string> ops() {
    program.outputs = {tracer.store({x.value, {x.shape.begin() + 1, x.shape.end()}})};
    prune(program);
    std::vector<std::string> names;
    for (const sdk::Node& node : raised(program).nodes) names.push_back(node.op);
    return names;
  }

  sdk::Program program;
  Tracer tracer{program};
  Traced x;
};

TEST(Tracer, AnOrdinaryNetworkComesOutInTheFirstLayers) {
  Sketch net({3, 20});
  net.then("conv", {net.weight({8, 3, 5}), net.weight({8})}, {{"padding", Sizes64{2}}});
  net.then("batch_norm",
           {net.weight({8}), net.weight({8}), net.weight({8}, false), net.weight({8}, false)},
           {{"dim", Sizes64{1}}});
  net.then("relu");
  net.then("plus", {net.tracer.call("tanh", {net.x})});
  net.then("pool", {}, {{"kind", "max"}, {"kernel_size", Sizes64{2}}});
  net.then("adaptive_pool", {}, {{"output_size", Sizes64{1}}});
  net.x = Tracer::reshape(net.x, {1, -1});
  net.then("linear", {net.weight({4, 8})});
  EXPECT_THAT(net.ops(), ElementsAre("conv1d", "batch_norm", "relu", "tanh", "add", "max_pool1d",
                                     "global_avg_pool", "linear"));
}

TEST(Tracer, ARecurrencesLastStepNeedsNoSequence) {
  Sketch net({3, 20});
  const sdk::Attributes swapped{{"order", Sizes64{0, 2, 1}}};
  net.then("permute", {}, swapped);
  net.then("permute", {}, swapped);
  net.then("gru", {net.weight({12, 3}), net.weight({12, 4}), net.weight({12}), net.weight({12})},
           {{"return_sequences", Sizes64{1}}});
  net.then("permute", {}, swapped);
  net.then("slice", {}, {{"dim", Sizes64{1}}, {"start", Sizes64{-1}}});
  net.x = Tracer::reshape(net.x, {1, 4});
  EXPECT_THAT(net.ops(), ElementsAre("gru"));
}

TEST(Tracer, AChompedConvolutionComputesOnlyWhatIsKept) {
  Sketch net({3, 20});
  net.then("conv", {net.weight({8, 3, 3})}, {{"padding", Sizes64{4}}, {"dilation", Sizes64{2}}});
  net.then("slice", {}, {{"dim", Sizes64{-1}}, {"length", Sizes64{20}}});
  EXPECT_THAT(net.ops(), ElementsAre("pad", "conv1d"));
}

TEST(Lowering, TheZooComesDownToPrimitivesOfTheSameOutput) {
  int count = 0;
  for (const ZooModel& model : zoo_models(source_folder() / "configs/models")) {
    const bool rebuilds = model.name.starts_with("AD_");
    const std::string task = model.name == "tcn_steps" ? "sequence_labeling" : "classification";
    const Config config =
        pinned_with({"common.task_type=" + (rebuilds ? "anomaly_detection" : task),
                     "dataset.input_data_path=unread"});
    sdk::Program program;
    for (const sdk::Shape& shape : {sdk::Shape{2, 256}, sdk::Shape{1, 32, 32}}) {
      if (!program.nodes.empty()) break;
      rejection(
          [&] { program = build_model(model.layers, shape, rebuilds ? 512 : 4, config).program; });
    }
    ASSERT_FALSE(program.nodes.empty()) << model.name;
    const sdk::Program low =
        lowered_unless(program, [](const sdk::Node&) { return false; }).program;
    for (const sdk::Node& node : low.nodes) ASSERT_NE(sdk::find_primitive(node.op), nullptr);
    EXPECT_EQ(low.values[low.outputs[0]].shape, program.values[program.outputs[0]].shape);
    EXPECT_EQ(low.values[low.outputs[0]].name, program.values[program.outputs[0]].name);
    ++count;
  }
  EXPECT_GT(count, 70);
}

}  // namespace
}  // namespace trainhost::testing
