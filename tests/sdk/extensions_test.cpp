// What the SDK checks before a call of an extension reaches a plugin's own code.
#include <trainhost/sdk/costs.hpp>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/options.hpp>

#include "device/device.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

auto fails_with(const char* words) {
  return ThrowsMessage<std::exception>(HasSubstr(words));
}

class KeptSamples : public ::testing::Test {
 protected:
  static sdk::CompileOptions four_at_most() {
    sdk::CompileOptions options;
    options.max_samples = 4;
    return options;
  }
  void train(const std::vector<int64_t>& rows) {
    auto step = sdk::blank_record<ThStep>();
    step.groups = sdk::array_of(groups);
    executable.train_on_rows(rows, 0, step, false);
  }

  Model model = model_of("[linear]", {1}, 2);
  std::vector<ThGroup> groups = step_groups(model.groups, 0.1, 0);
  Device device{load_plugin(PRETEND_PLUGIN)};
  Executable executable = device.compile(model.program, four_at_most());
  std::array<float, 4> inputs{1, 2, 3, 4};
  std::array<int64_t, 4> labels{0, 0, 0, 1};
  BatchView batch{4, 0, inputs.data(), labels.data()};
};

TEST_F(KeptSamples, RowsOutsideThemAreRefused) {
  EXPECT_THAT([&] { train({0}); }, fails_with("row 0 is not among the 0 kept samples"));
  ASSERT_TRUE(executable.keep_samples(6));
  EXPECT_THAT([&] { executable.write_samples(3, batch); }, fails_with("row 6 is not among the 6"));
  EXPECT_THAT([&] { executable.write_samples(-1, batch); }, fails_with("row -1"));
  EXPECT_THAT([&] { train({0, 6}); }, fails_with("row 6"));
  EXPECT_THAT([&] { train({-1}); }, fails_with("row -1"));
  EXPECT_THAT([&] { train({}); }, fails_with("a batch of 0 samples is outside 1 to 4"));
  EXPECT_THAT([&] { train({0, 1, 2, 3, 4}); }, fails_with("a batch of 5 samples"));
}

TEST_F(KeptSamples, ARefusalLeavesNone) {
  ASSERT_TRUE(executable.keep_samples(6));
  ASSERT_FALSE(executable.keep_samples(2'000'000));
  EXPECT_THAT([&] { train({0}); }, fails_with("among the 0 kept samples"));
}

TEST_F(KeptSamples, TheGradientIsThatOfTheRowsMeanLoss) {
  ASSERT_TRUE(executable.keep_samples(4));
  executable.write_samples(0, batch);
  executable.write_weights({{0, 0}, {0, 0}});
  train({3, 3, 0});
  EXPECT_EQ(executable.next_result(true).value_or(ThResult()).samples, 3);
  std::vector<float> gradient;
  executable.read_state("gradient/0.weight", {2, 1}, gradient);
  // Both classes have a probability of a half.
  EXPECT_FLOAT_EQ(gradient[0], ((0.5F * 4) + (0.5F * 4) - (0.5F * 1)) / 3);
}

TEST(OptionValues, StartAtTheDefaultsAndKeepTheirTypes) {
  constexpr std::array kDeclared{sdk::integer_option("tile", 16, 1, 64, ""),
                                 sdk::choice_option("order", "rows", "rows columns", ""),
                                 sdk::switch_option("fuses", true, "")};
  sdk::OptionValues values(kDeclared);
  values.set({sizeof(ThOptionValue), "order", 0, 0, "columns"});
  EXPECT_EQ(values.integer("tile"), 16);
  EXPECT_EQ(values.text("order"), "columns");
  EXPECT_TRUE(values.is_on("fuses"));
  EXPECT_THAT([&] { values.real("tile"); }, fails_with("tile is declared with another type"));
  EXPECT_THAT([&] { values.integer("tiles"); }, fails_with("no option called tiles"));
}

TEST(Costs, CountTheProductsOfOneSample) {
  const Model model =
      model_of("[{op: conv1d, out_channels: 5, kernel_size: 3, padding: 0}, relu, flatten, linear]",
               {2, 10}, 4);
  EXPECT_EQ(sdk::multiply_adds(model.program), (5 * 8 * 2 * 3) + (40 * 4));
  EXPECT_EQ(sdk::output_elements(model.program), (3 * 40) + 4);
}

}  // namespace
}  // namespace trainhost::testing
