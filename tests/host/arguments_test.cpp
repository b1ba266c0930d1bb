#include "cli/arguments.hpp"

#include "cli/commands.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Arguments, OptionsGoOnEitherSideOfTheConfig) {
  const Arguments arguments = parse_arguments(
      {"--set", "a.b=1", "--backend", "cpu", "fan.yaml", "--set=c.d=[1, 2]", "--output", "out"});
  EXPECT_EQ(arguments.command->run, &train_command);
  EXPECT_EQ(arguments.file, "fan.yaml");
  EXPECT_EQ(arguments.backend, "cpu");
  EXPECT_EQ(arguments.output, "out");
  EXPECT_THAT(arguments.overrides, ElementsAre("a.b=1", "c.d=[1, 2]"));
}

TEST(Arguments, SlipsAreExplained) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "no config file"},
      {{"--bakend", "cpu", "a.yaml"}, "did you mean --backend?"},
      {{"--back=cpu", "a.yaml"}, "did you mean --backend?"},
      {{"backend"}, "did you mean backends?"},
      {{"a.yaml", "b.yaml"}, "unexpected argument b.yaml"},
      {{"a.yaml", "--output"}, "--output"},
      {{"a.yaml", "--json"}, "--json does not apply to training"},
      {{"models", "--backend", "cpu"}, "--backend does not apply to models"}};
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(rejection([&] { parse_arguments(words); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace trainhost::testing
