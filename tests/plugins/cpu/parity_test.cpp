// Native, and the fused backend on its emulator, against eager. With TRAINHOST_SAVE_TRIALS, each
// comparison is also added to that file.
#include <fmt/ranges.h>
#include <trainhost/sdk/primitives.hpp>

#include <limits>
#include <map>
#include <set>

#include "model/ops.hpp"
#include "model/quantization_steps.hpp"
#include "model/quantized_rewrite.hpp"
#include "model/rewriting.hpp"
#include "plugins/cpu/random_graph.hpp"
#include "plugins/cpu/random_trace.hpp"
#include "plugins/cpu/reference.hpp"
#include "plugins/cpu/trial.hpp"
#include "plugins/cuda/fused_trial.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

struct Case {
  std::string layers;
  sdk::Shape shape;
  int64_t classes = 4;
  int64_t samples = 0;
  int64_t max_samples = 0;
  float offset = 0;
  bool frozen_statistics = false;
  std::vector<std::string> keys{};
  int64_t weight_bits = 0;
  cpu::Precision precision = cpu::Precision::fp32;
};

Samples draw_clear_of_kinks(const Case& c, const sdk::Program& program, const Weights& weights,
                            const sdk::Step& step, std::mt19937& random) {
  Samples best;
  double farthest = -1;
  for (int draw = 0; draw < 40 && farthest < 2; ++draw) {
    Samples samples = draw_samples(program, c.samples, c.offset, random);
    const double distance = distance_from_kinks(program, weights, samples, step);
    if (distance > farthest) best = std::move(samples);
    farthest = std::max(farthest, distance);
  }
  return best;
}

// "Within float32 rounding" is 2e-5 of the tensor's size, the spacing of floats at the input's
// offset, and a few times what eager itself is off from float64, which is more where sums cancel.
// Returns false if eager is so far off on any tensor that the comparison says little.
bool set_tolerances(Trial& trial, const Tensors& exact, float offset) {
  // In bf16, each factor of a product is up to 2^-9 off.
  const double precision = trial.precision == cpu::Precision::bf16
                               ? 0x1p-7
                               : 2e-5 + (offset * std::numeric_limits<float>::epsilon());
  double gradient_size = 0;
  for (const auto& [name, values] : exact) {
    if (name.starts_with("gradient/")) gradient_size = std::max(gradient_size, largest(values));
  }
  bool tight = true;
  for (const auto& [name, values] : exact) {
    // A gradient that cancels to zero is rounded on the scale of the others.
    const double size = largest(values) + (name.starts_with("gradient/") ? gradient_size / 4 : 0);
    const double rounding =
        (precision * size) + (10 * largest_difference(trial.expected.at(name), values));
    trial.tolerances[name] = rounding;
    // A first layer's weight gradient multiplies every rounding error by the offset.
    const bool amplified = offset != 0 && name == "gradient/0.weight";
    if (rounding > 1e-2 * size && !amplified) tight = false;
  }
  trial.tolerances["output"] = 2e-5 * (largest(trial.expected.at("output")) + (offset / 10));
  return tight;
}

void add_ops(const sdk::Program& program, std::set<std::string>& ops) {
  for (const sdk::Node& node : program.nodes) ops.insert(node.op);
  ops.insert(program.loss.op);
}

Network network_of(const Case& c, std::mt19937& random) {
  const Model model = model_of(c.layers, c.shape, c.classes, c.keys);
  Network network{model.program, draw_weights(model, random)};
  if (c.weight_bits == 0) return network;
  network =
      with_fake_quantization(network, uniform_scheme(model.program, pinned_with(), c.weight_bits));
  for (const sdk::Node& node : network.program.nodes) {
    if (node.op == "fake_quantize")
      network.weights[node.variables[1]] = {1.5};  // so that some clip
  }
  update_weight_steps(network);
  update_activation_steps(network);
  return network;
}

// Returns whether the comparison was tight. Adds its ops to `fused_ops` if that backend ran it.
bool check(const Case& c, Network network, std::mt19937& random,
           std::set<std::string>* fused_ops = nullptr) {
  Trial trial;
  trial.description = fmt::format("{} on {} of {} x {} + {}, {}", c.layers, c.samples,
                                  c.max_samples, c.shape, c.offset, c.keys);
  SCOPED_TRACE(trial.description);
  trial.program = std::move(network.program);
  trial.weights = std::move(network.weights);
  trial.frozen_statistics = c.frozen_statistics ? 1 : 0;
  trial.precision = c.precision;
  const std::array groups{ThGroup{0, 0, 0, 0, trial.frozen_statistics}};
  sdk::Step step{{}, groups};
  step.settings.update = kTrialUpdate;
  // Eager has no op for pooled kernels, and gets their definition.
  const auto stays = [](const sdk::Node& node) { return node.op != "pooled_kernels"; };
  const sdk::Program plain = lowered_unless(trial.program, stays).program;
  trial.samples = draw_clear_of_kinks(c, plain, trial.weights, step, random);
  trial.full_batch = draw_samples(trial.program, c.max_samples, c.offset, random);
  Runner eager = Runner::eager(plain, trial.weights, c.max_samples);
  trial.expected = run_trial(trial, eager);
  const bool tight =
      set_tolerances(trial, step_in_float64(plain, trial.weights, trial.samples, step), c.offset);
  EXPECT_THAT(check_native(trial), ::testing::IsEmpty());
  if (const auto faults = check_fused(trial)) {
    EXPECT_THAT(*faults, ::testing::IsEmpty());
    if (fused_ops != nullptr) add_ops(trial.program, *fused_ops);
  }
  if (const char* path = std::getenv("TRAINHOST_SAVE_TRIALS")) {
    std::ofstream file(path, std::ios::binary | std::ios::app);
    write_trial(file, trial);
  }
  return tight;
}

bool check(const Case& c, std::mt19937& random, std::set<std::string>* fused_ops = nullptr) {
  return check(c, network_of(c, random), random, fused_ops);
}

TEST(Parity, SeveralLabelsAndALabelForEachStep) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 24; ++trial) {
    RandomGraph sizes(random, 1, true);
    const bool labels_steps = trial % 2 == 1;
    Case c{labels_steps ? "[{op: conv1d, kernel_size: 3, padding: same}]" : "[flatten, linear]",
           {sizes.pick(1, 4), sizes.pick(1, 40)},
           sizes.pick(2, 19),
           sizes.pick(1, 40)};
    c.max_samples = c.samples + sizes.pick(0, 20);
    c.keys = {"dataset.input_data_path=unread",
              labels_steps ? "common.task_type=sequence_labeling" : "common.task_type=multilabel",
              fmt::format("training.label_smoothing={}", trial / 2 % 2 == 0 ? 0 : 0.2),
              fmt::format("training.ensemble_size={}", 1 + (trial / 4 % 3)),
              fmt::format("training.lambda_reg={}", trial < 12 ? 0 : 0.001)};
    EXPECT_TRUE(check(c, random));
  }
  EXPECT_TRUE(check({zoo_layers("tcn_steps"),
                     {3, 70},
                     4,
                     5,
                     8,
                     0,
                     false,
                     {"dataset.input_data_path=unread", "common.task_type=sequence_labeling"}},
                    random));
}

TEST(Parity, ZooModels) {
  std::mt19937 random(1);
  for (const char* name : {"CLS_1k_NPU", "CLS_4k_NPU", "CLS_13k_NPU", "mlp"}) {
    const std::string layers = zoo_layers(name);
    EXPECT_TRUE(check({layers, {3, 128}, 7, 32, 32}, random)) << name;
    EXPECT_TRUE(check({layers, {1, 61}, 2, 19, 64}, random)) << name;
    EXPECT_TRUE(check({layers, {2, 200}, 3, 1, 8}, random)) << name;
    EXPECT_TRUE(check({layers, {3, 33}, 4, 5, 20, 1000}, random)) << name;
  }
}

TEST(Parity, EachFamilyOfTheZoo) {
  std::mt19937 random(6);
  const std::vector<std::string> rebuilds{"common.task_type=anomaly_detection"};
  const std::vector<std::string> forecasts{"common.task_type=regression",
                                           "dataset.input_data_path=unread"};
  for (Case c : std::vector<Case>{{"Lenet5", {1, 28, 28}, 10, 11, 16},
                                  {"PIRDetection_model_1_t", {1, 25, 25}, 3, 1, 1},
                                  {"DSCNN_NPU", {1, 9, 6}, 5, 3, 9},
                                  {"MobileNetV2_58k_NPU", {3, 20, 17}, 4, 2, 2},
                                  {"CLS_ResAdd_3k", {3, 64}, 4, 9, 20},
                                  {"CLS_ResCat_3k", {3, 64}, 4, 9, 20},
                                  {"resnet", {1, 9}, 3, 2, 2},
                                  {"inception", {2, 9}, 3, 2, 2},
                                  {"transformer", {3, 90}, 4, 10, 10},
                                  {"FCST_LSTM10", {3, 32}, 2, 32, 32, 0, false, forecasts},
                                  {"dlinear", {7, 48}, 84, 13, 32, 0, false, forecasts},
                                  {"AD_17k", {3, 50}, 150, 6, 6, 0, false, rebuilds},
                                  {"AD_4k", {2, 64}, 128, 17, 17, 0, false, rebuilds}}) {
    const std::string name = std::exchange(c.layers, zoo_layers(c.layers));
    EXPECT_TRUE(check(c, random)) << name;
  }
}

// Each kernel becomes MiniRocket's: -1 at every tap but three, which are 2.
void make_triples(std::vector<float>& weights, std::mt19937& random) {
  std::array<float, 9> taps{2, 2, 2, -1, -1, -1, -1, -1, -1};
  for (size_t first = 0; first < weights.size(); first += taps.size()) {
    std::ranges::shuffle(taps, random);
    std::ranges::copy(taps, &weights[first]);
  }
}

TEST(Parity, PooledKernels) {
  std::mt19937 random(12);
  for (int trial = 0; trial < 40; ++trial) {
    RandomGraph sizes(random, 1, true);
    const std::string pooling = std::array{"share", "runs", "winner", "match"}[trial % 4];
    const bool has_levels = trial % 4 < 2;
    const bool has_triples = has_levels && trial % 8 < 4;
    Case c{fmt::format("[{{op: random_kernels, pooling: {}, kernels: {}, dilations: {}, "
                       "thresholds: {}, kernel_size: {}}}, linear]",
                       pooling, pooling == "winner" ? 8 * sizes.pick(1, 2) : sizes.pick(1, 19),
                       sizes.pick(1, 3), has_levels ? sizes.pick(1, 5) : 1,
                       has_triples ? 9 : (2 * sizes.pick(1, 6)) + 1),
           {sizes.pick(1, 3), sizes.pick(2, trial < 32 ? 40 : 300)},
           3,
           sizes.pick(1, 20)};
    c.max_samples = c.samples + sizes.pick(0, 20);
    Network network = network_of(c, random);
    for (const sdk::Node& node : network.program.nodes) {
      if (has_triples && node.op == "pooled_kernels")
        make_triples(network.weights[node.variables[0]], random);
    }
    EXPECT_TRUE(check(c, std::move(network), random)) << c.layers;
  }
}

TEST(Parity, FakeQuantization) {
  std::mt19937 random(7);
  for (const int64_t bits : {8, 4, 2}) {
    for (Case c : std::vector<Case>{
             {zoo_layers("CLS_1k_NPU"), {2, 11}, 3, 3, 9},
             {"[{op: residual, layers: [{op: separable2d, out_channels: 3}]}, flatten, linear]",
              {3, 4, 5},
              3,
              5,
              5},
             {"[{op: linear, out_features: 130}, relu, {op: linear, out_features: 70}, linear]",
              {90},
              3,
              2,
              7},
             {"[{op: lstm, hidden_size: 5}, linear]", {2, 6}, 3, 19, 19}}) {
      c.weight_bits = bits;
      EXPECT_TRUE(check(c, random));
    }
  }
}

TEST(Parity, LayersWideAndLongEnoughForManyTiles) {
  std::mt19937 random(2);
  EXPECT_TRUE(check({"[batch_norm, {op: conv1d, out_channels: 70, kernel_size: 7, padding: 3},"
                     " batch_norm, {op: conv1d, out_channels: 256, kernel_size: 5, stride: 2},"
                     " global_avg_pool, linear]",
                     {33, 75},
                     3,
                     18,
                     18},
                    random));
  EXPECT_TRUE(check(
      {"[batch_norm, {op: linear, out_features: 257}, batch_norm, linear]", {300}, 100, 301, 333},
      random));
  EXPECT_TRUE(check({"[batch_norm, {op: conv1d, out_channels: 3, kernel_size: 40, stride: 3},"
                     " {op: avg_pool1d, kernel_size: 9, stride: 4}, flatten, batch_norm, linear]",
                     {2, 3001},
                     2,
                     7,
                     7},
                    random));
  EXPECT_TRUE(check({"[batch_norm, global_avg_pool, linear]", {3, 5, 7}, 2, 9, 9}, random));
  EXPECT_TRUE(
      check({"[batch_norm, {op: conv2d, out_channels: 24, kernel_size: [3, 2], stride: [2, 1]}, "
             "batch_norm,"
             " {op: conv2d, out_channels: 48, kernel_size: 3, padding: 1, groups: 24}, batch_norm,"
             " {op: conv2d, out_channels: 40, kernel_size: 3, stride: 2}, global_avg_pool, linear]",
             {5, 41, 90},
             3,
             3,
             3},
            random));
}

TEST(Parity, RandomConvolutionsOfManyWeights) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 24 && !HasFailure(); ++trial) {
    RandomGraph graph(random, 1, true);
    const auto sizes = [&](int64_t low, int64_t high) {
      return sdk::Shape{graph.pick(low, high), graph.pick(low, high)};
    };
    // Each has over 16,384 weights. Some have areas of part of a line, and some of several blocks.
    const sdk::Shape kernel = trial % 4 == 0 ? sdk::Shape{1, 1} : sizes(2, 3);
    const int64_t least = trial % 4 == 0 ? 129 : 65;
    sdk::Shape plane = sizes(5, trial % 2 == 0 ? 6 : 13);
    if (trial % 6 == 1) plane = {5, 75};
    Case c{fmt::format(
               "[batch_norm, tanh, {}{{op: conv2d, out_channels: {}, kernel_size: {}, stride: {}, "
               "padding: {}, dilation: {}}}, {}global_avg_pool, linear]",
               trial % 3 == 0 ? "batch_norm, " : "", graph.pick(least, 170), kernel, sizes(1, 3),
               sizes(0, 3), sizes(1, 2),
               std::array{"", "batch_norm, tanh, ", "dropout, tanh, "}[graph.pick(0, 2)]),
           {graph.pick(least, least + 40), plane[0], plane[1]},
           3,
           graph.pick(2, trial % 6 == 1 ? 5 : 19)};
    c.max_samples = c.samples + graph.pick(2, 9);
    EXPECT_TRUE(check(c, random));
    c.precision = cpu::Precision::bf16;
    std::mt19937 again(trial);
    EXPECT_TRUE(check(c, again));
  }
}

TEST(Parity, Bf16IsFp32OnFactorsThatAreRoundedToNearest) {
  std::mt19937 random(12);
  const Model model =
      model_of("[{op: conv1d, out_channels: 150, kernel_size: 3}, flatten, linear]", {41, 7}, 3);
  Weights weights = draw_weights(model, random);
  Samples samples = draw_samples(model.program, 5, 0, random);
  const auto loss_of = [&](Runner runner) { return runner.forward_backward(samples).loss_sum; };
  const double found = loss_of(Runner::native(model.program, weights, 5, 2, cpu::Precision::bf16));
  const double unrounded = loss_of(Runner::eager(model.program, weights, 5));
  for (std::vector<float>* factors : {&weights.front(), &samples.inputs}) {
    for (float& factor : *factors) {
      int exponent = 0;
      const float fraction = std::frexp(factor, &exponent);
      factor = std::ldexp(std::nearbyint(fraction * 256) / 256, exponent);
    }
  }
  const double expected = loss_of(Runner::eager(model.program, weights, 5));
  EXPECT_NEAR(found, expected, 2e-6 * expected);
  EXPECT_GT(std::abs(unrounded - expected), 2e-5 * expected);
}

TEST(Parity, RecurrencesWideEnoughToShareTheirUnits) {
  std::mt19937 random(14);
  for (int trial = 0; trial < 8; ++trial) {
    RandomGraph sizes(random, 1, true);
    Case c{fmt::format("[batch_norm, {{op: {}, hidden_size: {}, num_layers: {}, bidirectional: {}, "
                       "return_sequences: {}}}, flatten, linear]",
                       trial % 2 == 0 ? "lstm" : "gru", sizes.pick(96, 150), 1 + (trial / 4),
                       trial % 4 > 1, trial % 3 == 0),
           {3, sizes.pick(2, 19)},
           3,
           sizes.pick(1, 18)};
    c.max_samples = c.samples;
    EXPECT_TRUE(check(c, random));
  }
}

// A max pool keeps raw values, which a negative scale orders the other way.
TEST(Parity, PoolsThatFollowAConvolution) {
  std::mt19937 random(13);
  for (int trial = 0; trial < 72 && !HasFailure(); ++trial) {
    RandomGraph sizes(random, 1, true);
    const int dimensions = 1 + (trial % 2);
    const int64_t window = sizes.pick(2, 5);
    const std::string pool =
        trial % 6 < 4 ? fmt::format("{{op: max_pool{}d, kernel_size: {}, stride: {}, padding: {}}}",
                                    dimensions, window, sizes.pick(1, 3), sizes.pick(0, window / 2))
                      : "global_avg_pool";
    Case c{fmt::format(
               "[{{op: conv{}d, out_channels: {}, kernel_size: 2}}, {}{}, {}flatten, linear]",
               dimensions, sizes.pick(1, 9),
               std::array{"", "relu, ", "batch_norm, ", "batch_norm, relu, "}[sizes.pick(0, 3)],
               pool, std::array{"", "", "relu, ", "dropout, ", "batch_norm, "}[sizes.pick(0, 4)]),
           {2, sizes.pick(6, dimensions == 1 ? 900 : 14)},
           3,
           sizes.pick(4, 50)};
    if (dimensions == 2) c.shape.push_back(sizes.pick(6, 14));
    c.max_samples = c.samples + sizes.pick(0, 9);
    c.frozen_statistics = trial % 5 == 0;
    Network network = network_of(c, random);
    for (const sdk::Node& node : network.program.nodes) {
      if (node.op != "batch_norm") continue;
      for (float& scale : network.weights[node.variables[0]]) scale *= random() % 3 == 0 ? -1 : 1;
    }
    EXPECT_TRUE(check(c, network, random));
  }
}

std::vector<std::string> draw_loss(RandomGraph& graph) {
  std::vector<std::string> keys{"training.label_smoothing=0.1"};
  if (const int64_t loss = graph.pick(0, 6); loss < 5) {
    keys = {"common.task_type=regression", "dataset.input_data_path=unread",
            "training.huber_delta=0.6",
            fmt::format("training.loss={}",
                        std::array{"mse", "mae", "huber", "gaussian_nll", "quantile"}[loss])};
  }
  if (graph.pick(0, 5) == 0) keys.emplace_back("training.ensemble_size=2");
  if (graph.pick(0, 5) == 0) keys.emplace_back("training.lambda_reg=0.001");
  return keys;
}

// The ops and losses that were drawn.
struct Drawn {
  std::set<std::string> all;
  std::set<std::string> fused;
};

Drawn check_random_graphs(unsigned seed, int count, int64_t longest, int64_t most_samples,
                          float offset, bool plain) {
  std::mt19937 random(seed);
  Drawn ops;
  int tight = 0;
  for (int trial = 0; trial < count && !::testing::Test::HasFailure(); ++trial) {
    RandomGraph graph(random, longest, plain);
    Case c{graph.layers(), graph.shape(), graph.pick(2, 19), graph.pick(4, most_samples)};
    if (!plain) c.keys = draw_loss(graph);
    c.max_samples = c.samples + (graph.pick(0, 1) * graph.pick(1, 40));
    c.offset = offset;
    c.frozen_statistics = offset == 0 && trial % 7 == 0;
    if (offset != 0) {
      c.layers.insert(1, trial % 2 == 0
                             ? "batch_norm, "
                             : "{op: conv1d, out_channels: 5, kernel_size: 1}, batch_norm, ");
    }
    if (check(c, random, &ops.fused)) ++tight;
    add_ops(model_of(c.layers, c.shape, c.classes, c.keys).program, ops.all);
  }
  EXPECT_GE(tight, count * 9 / 10);
  return ops;
}

TEST(Parity, RandomGraphsOfEveryOp) {
  std::set<std::string> all{"add", "subtract", "concat",       "cross_entropy", "mse",
                            "mae", "huber",    "gaussian_nll", "quantile"};
  for (const Op& op : layer_ops()) all.insert(op.name);
  const Drawn drawn = check_random_graphs(8, 300, 24, 20, 0, false);
  EXPECT_EQ(drawn.all, all);
  for (const char* lacking : {"conv2d", "max_pool2d", "avg_pool2d", "lstm", "gru", "attention",
                              "layer_norm", "position_embedding"})
    all.erase(lacking);
  EXPECT_EQ(drawn.fused, all);
}

// Returns how often each op was drawn, as "op", and on shared values alone, as "shared op".
std::map<std::string, int> check_random_traces(unsigned seed, int count, int64_t longest) {
  std::mt19937 random(seed);
  std::map<std::string, int> drawn;
  int tight = 0;
  for (int trial = 0; trial < count && !::testing::Test::HasFailure(); ++trial) {
    const Network network = draw_traced_network(random, longest);
    const sdk::Program& program = network.program;
    Case c{list_nodes(program), program.values[program.inputs[0]].shape};
    c.samples = 3 + static_cast<int64_t>(random() % 18);
    c.max_samples = c.samples + static_cast<int64_t>(random() % 2 * (random() % 20));
    c.frozen_statistics = trial % 7 == 0;
    if (check(c, network, random)) ++tight;
    const std::vector<bool> shared = sdk::shared_values(program);
    for (const sdk::Node& node : program.nodes)
      ++drawn[(shared[node.outputs[0]] && !node.inputs.empty() ? "shared " : "") + node.op];
  }
  EXPECT_GE(tight, count * 9 / 10);
  return drawn;
}

TEST(Parity, RandomTracesOfEveryPrimitive) {
  std::map<std::string, int> drawn = check_random_traces(9, 400, 24);
  std::vector<std::string> ops{"mean", "softmax", "scaled_dot_product_attention", "constant_pad"};
  for (const sdk::Primitive& primitive : sdk::primitives()) ops.emplace_back(primitive.name);
  std::erase(ops, "fake_quantize");  // which only the host adds, as in FakeQuantization
  for (const std::string& op : ops) {
    EXPECT_GE(drawn[op], 5) << op;
    const bool may_be_shared =
        op != "variable" && op != "constant" && op != "dropout" && op != "batch_mean";
    EXPECT_EQ(drawn["shared " + op] > 0, may_be_shared) << op;
  }
}

TEST(Parity, RandomTracesLongEnoughForManyTiles) {
  check_random_traces(10, 40, 400);
}

TEST(Parity, RandomChains) {
  check_random_graphs(3, 200, 70, 50, 0, true);
}

TEST(Parity, RandomGraphsOnInputsWithALargeOffset) {
  check_random_graphs(4, 60, 20, 20, 1000, true);
}

// Sums of x and x squared in float32 would lose all of this variance.
TEST(Parity, StatisticsSurviveAnOffsetOfAMillionDeviations) {
  std::mt19937 random(5);
  const Model model =
      model_of("[{op: batch_norm, momentum: 1}, global_avg_pool, linear]", {2, 500}, 2);
  const Weights weights = initial_weights(model);
  const Samples samples = draw_samples(model.program, 45, 1e6F, random);
  const std::array groups{ThGroup{}};
  const Tensors exact = step_in_float64(model.program, weights, samples, {{}, groups});
  for (Runner& runner : std::array{Runner::native(model.program, weights, 64, 2),
                                   emulated_runner(model.program, weights, 64)}) {
    runner.forward_backward(samples);
    EXPECT_LE(largest_difference(runner.state().at("0.running_var"), exact.at("0.running_var")),
              1e-5)
        << runner.backend();
  }
}

}  // namespace
}  // namespace trainhost::testing
