// Native against eager, on every instruction set that this CPU has.
#include <fmt/ranges.h>

#include <limits>

#include "native/kernels/layout.hpp"
#include "plugins/cpu/reference.hpp"
#include "plugins/cpu/runner.hpp"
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

Tensors step_of(Runner& runner, const Case& c, const Samples& samples) {
  runner.step.update = 7;
  runner.groups[0].frozen_statistics = c.frozen_statistics ? 1 : 0;
  const ThResult result = runner.forward_backward(samples);
  Tensors tensors = runner.state();
  tensors["loss"] = {static_cast<float>(result.loss_sum)};
  return tensors;
}

// "Within float32 rounding" is 2e-5 of the tensor's size, the spacing of floats at the input's
// offset, and a few times what eager itself is off from float64, which is more where sums cancel.
// Returns how many tensors eager is so far off on that the comparison says little.
int expect_same_step(const Tensors& native, const Tensors& eager, const Tensors& exact,
                     float offset) {
  const double precision = 2e-5 + (offset * std::numeric_limits<float>::epsilon());
  double gradient_size = 0;
  for (const auto& [name, values] : exact) {
    if (name.starts_with("gradient/")) gradient_size = std::max(gradient_size, largest(values));
  }
  int loose = 0;
  for (const auto& [name, values] : exact) {
    // A gradient that cancels to zero is rounded on the scale of the others.
    const double size = largest(values) + (name.starts_with("gradient/") ? gradient_size / 4 : 0);
    const double rounding = (precision * size) + (10 * largest_difference(eager.at(name), values));
    EXPECT_LE(largest_difference(native.at(name), eager.at(name)), rounding) << name;
    // A first layer's weight gradient multiplies every rounding error by the offset.
    const bool amplified = offset != 0 && name == "gradient/0.weight";
    if (rounding > 1e-2 * size && !amplified) ++loose;
  }
  return loose;
}

// Returns whether the comparison was tight.
bool check(const Case& c, std::mt19937& random) {
  SCOPED_TRACE(fmt::format("{} on {} of {} x {} + {}", c.layers, c.samples, c.max_samples, c.shape,
                           c.offset));
  const Model model = model_of(c.layers, c.shape, c.classes);
  const sdk::Program& program = model.program;
  const Weights weights = draw_weights(model, random);
  const std::array groups{ThGroup{0, 0, 0, 0, c.frozen_statistics ? 1 : 0}};
  sdk::Step step{{}, groups};
  step.settings.update = 7;
  const Samples samples = draw_clear_of_kinks(c, program, weights, step, random);
  const Samples other = draw_samples(program, c.max_samples, c.offset, random);
  const Tensors exact = step_in_float64(program, weights, samples, step);
  Runner eager = Runner::eager(program, weights, c.max_samples);
  const std::vector<float> logits = eager.infer(samples);
  const Tensors expected = step_of(eager, c, samples);

  int loose = 0;
  for (const std::string& instruction_set : cpu::kernels::instruction_sets()) {
    cpu::kernels::use_instruction_set(instruction_set);
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(fmt::format("{}, {} threads", instruction_set, threads));
      // A full batch first leaves its traces in the lanes that a short one does not use.
      Runner native = Runner::native(program, weights, c.max_samples, threads);
      native.forward_backward(other);
      for (size_t i = 0; i < weights.size(); ++i)
        native.write(program.variables[i].name, weights[i]);
      EXPECT_LE(largest_difference(native.infer(samples), logits),
                2e-5 * (largest(logits) + (c.offset / 10)));
      loose += expect_same_step(step_of(native, c, samples), expected, exact, c.offset);
    }
  }
  cpu::kernels::use_instruction_set(cpu::kernels::instruction_sets().front());
  return loose == 0;
}

class RandomGraph {
 public:
  RandomGraph(std::mt19937& random, int64_t longest)
      : random_(random), shape_{pick(1, 7), pick(1, longest)}, length_(shape_[1]) {}

  const sdk::Shape& shape() const { return shape_; }
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  std::string layers() {
    add_pointwise();
    for (int64_t count = pick(0, 3); count > 0; --count) {
      pick(0, 2) > 0 ? add_convolution() : add_pooling();
      add_pointwise();
    }
    layers_.emplace_back(pick(0, 1) == 0 ? "flatten" : "global_avg_pool");
    add_pointwise();
    for (int64_t count = pick(0, 2); count > 0; --count) {
      layers_.push_back(
          fmt::format("{{op: linear, out_features: {}, bias: {}}}", pick(1, 70), pick(0, 1)));
      add_pointwise();
    }
    layers_.emplace_back("linear");
    if (pick(0, 5) == 0) add_pointwise();
    return fmt::format("[{}]", fmt::join(layers_, ", "));
  }

 private:
  void add_pointwise() {
    for (int64_t count = pick(0, 3); count > 0; --count) {
      layers_.emplace_back(std::array{"batch_norm", "{op: batch_norm, eps: 0.01, momentum: 0.3}",
                                      "relu", "relu", "{op: dropout, p: 0.25}"}[pick(0, 4)]);
    }
  }

  std::string window(int64_t size, int64_t padding) {
    const int64_t stride = pick(1, 4);
    length_ = ((length_ + (2 * padding) - size) / stride) + 1;
    return fmt::format("kernel_size: {}, stride: {}, padding: {}", size, stride, padding);
  }

  void add_convolution() {
    const int64_t padding = pick(0, 4);
    const int64_t size = pick(1, std::min<int64_t>(8, length_ + (2 * padding)));
    const int64_t channels = pick(0, 1) == 0 ? pick(1, 9) : pick(10, 41);
    const int64_t bias = pick(0, 1);
    layers_.push_back(fmt::format("{{op: conv1d, out_channels: {}, bias: {}, {}}}", channels, bias,
                                  window(size, padding)));
  }

  void add_pooling() {
    const int64_t size = pick(1, std::min<int64_t>(5, length_));
    const char* op = pick(0, 1) == 0 ? "max_pool1d" : "avg_pool1d";
    layers_.push_back(fmt::format("{{op: {}, {}}}", op, window(size, pick(0, size / 2))));
  }

  std::mt19937& random_;
  sdk::Shape shape_;
  int64_t length_;
  std::vector<std::string> layers_;
};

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
}

void check_random_graphs(unsigned seed, int count, int64_t longest, int64_t most_samples,
                         float offset) {
  std::mt19937 random(seed);
  int tight = 0;
  for (int trial = 0; trial < count && !::testing::Test::HasFailure(); ++trial) {
    RandomGraph graph(random, longest);
    Case c{graph.layers(), graph.shape(), graph.pick(2, 19), graph.pick(4, most_samples)};
    c.max_samples = c.samples + (graph.pick(0, 1) * graph.pick(1, 40));
    c.offset = offset;
    c.frozen_statistics = offset == 0 && trial % 7 == 0;
    if (offset != 0) {
      c.layers.insert(1, trial % 2 == 0
                             ? "batch_norm, "
                             : "{op: conv1d, out_channels: 5, kernel_size: 1}, batch_norm, ");
    }
    if (check(c, random)) ++tight;
  }
  EXPECT_GE(tight, count * 9 / 10);
}

TEST(Parity, RandomGraphs) {
  check_random_graphs(3, 200, 70, 50, 0);
}

TEST(Parity, RandomGraphsOnInputsWithALargeOffset) {
  check_random_graphs(4, 60, 20, 20, 1000);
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
  Runner native = Runner::native(model.program, weights, 64, 2);
  native.forward_backward(samples);
  EXPECT_LE(largest_difference(native.state().at("0.running_var"), exact.at("0.running_var")),
            1e-5);
}

}  // namespace
}  // namespace trainhost::testing
