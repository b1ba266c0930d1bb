#include <cmath>
#include <limits>
#include <set>

#include "base/text.hpp"
#include "base/thinned.hpp"
#include "commands/sweep/search.hpp"
#include "model/groups.hpp"
#include "outputs/watch/profile.hpp"
#include "support/fixtures.hpp"
#include "train/lbfgs.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Durations, AreReadAsPeopleWriteThem) {
  const std::map<std::string, double> cases{
      {"90", 90},      {"1e-3", 1e-3},     {"500ms", 0.5},    {"1.5 H", 5400},
      {"1h30m", 5400}, {"2 min 5 s", 125}, {"1:30:05", 5405}, {"2 days", 172'800}};
  for (const auto& [text, seconds] : cases) EXPECT_EQ(parse_duration(text), seconds) << text;
  for (const char* text :
       {"", "h", "-1", "-1s", "nan", "inf", "1:30", "1h30", "5 weeks", "1..2s", "1e30"})
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
}

TEST(LayerNames, MatchWholePartsGlobsAndRanges) {
  for (const char* pattern : {"12", "12.conv", "*.weight", "1?.*", "3-12", "12-12"}) {
    EXPECT_TRUE(name_matches("12.conv.weight", pattern)) << pattern;
    EXPECT_TRUE(name_matches("members.1.12.conv.weight", pattern)) << pattern;
  }
  for (const char* pattern :
       {"1", "12.con", "conv", "*.bias", "0-11", "13-20", "-12", "", "members.1"})
    EXPECT_FALSE(name_matches("12.conv.weight", pattern)) << pattern;
}

TEST(Thinned, KeepsEvenlySpacedElementsOfAnyStream) {
  Thinned<int> thinned(8);
  for (int count = 1; count < 3000; ++count) {
    if (int* place = thinned.next()) *place = count - 1;
    const std::vector<int>& kept = thinned.kept();
    ASSERT_LE(kept.size(), 8);
    ASSERT_GE(std::ssize(kept), std::min(count, 5));
    const int stride = kept.size() > 1 ? kept[1] : 1;
    for (int i = 0; i < std::ssize(kept); ++i) ASSERT_EQ(kept[i], i * stride);
    ASSERT_GE(kept.back() + stride, count);
  }
}

std::vector<float> minimise(const Objective& objective, std::vector<float> point) {
  LbfgsMemory memory;
  double before = objective(point).value;
  for (int i = 0; i < 100 && lbfgs_iterate(objective, 10, point, memory) > 0; ++i) {
    EXPECT_EQ(memory.current.value, objective(point).value);
    EXPECT_LT(memory.current.value, before);
    before = memory.current.value;
  }
  return point;
}

TEST(Lbfgs, FindsRosenbrocksMinimum) {
  const auto rosenbrock = [](const std::vector<float>& p) {
    const float gap = p[1] - (p[0] * p[0]);
    return Evaluation{(100.0 * gap * gap) + std::pow(1 - p[0], 2),
                      {(-400 * gap * p[0]) - (2 * (1 - p[0])), 200 * gap}};
  };
  const auto one = ::testing::FloatNear(1, 1e-3F);
  EXPECT_THAT(minimise(rosenbrock, {-1.2F, 1}), ElementsAre(one, one));
}

TEST(Lbfgs, BacksAwayFromWhereTheLossIsNotFinite) {
  const auto barrier = [](const std::vector<float>& p) {
    return Evaluation{(100.0 * p[0]) - std::log(double{p[0]}), {100 - (1 / p[0])}};
  };
  EXPECT_NEAR(minimise(barrier, {0.5F})[0], 0.01, 1e-5);
}

double lowest_cost(const char* method, uint64_t seed) {
  const std::vector<Dimension> space{
      {"a", {}, 0, 1}, {"b", {}, 1e-5, 1, true}, {"c", {"x", "y", "z"}}};
  std::vector<Outcome> outcomes;
  while (outcomes.size() < 40) {
    const Position position = next_position(method, space, outcomes, seed).value_or(Position());
    const double a = std::stod(space[0].value_at(position.at(0)));
    const double b = std::stod(space[1].value_at(position.at(1)));
    const double cost = std::hypot(a - 0.8, (std::log10(b) + 3) / 5) +
                        (space[2].value_at(position[2]) == "y" ? 0 : 0.1);
    outcomes.push_back({position, b > 0.1 ? std::numeric_limits<double>::infinity() : cost});
  }
  return std::ranges::min(outcomes, {}, &Outcome::cost).cost;
}

TEST(Search, TheBayesianMethodGetsCloserThanChance) {
  double guided = 0;
  double blind = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    guided += lowest_cost("tpe", seed);
    blind += lowest_cost("random", seed);
  }
  EXPECT_LT(guided, blind / 2);
}

TEST(Search, TriesEachCombinationOnceAndThenEnds) {
  for (const std::string method : {"grid", "random", "tpe"}) {
    std::vector<Dimension> space{{"a", {"p", "q", "r", "s"}}, {"b", {"1", "2", "3"}}};
    if (method != "grid") space[1] = {"b", {}, 1, 3, true, true};
    std::vector<Outcome> outcomes;
    std::set<std::string> tried;
    while (const std::optional<Position> position = next_position(method, space, outcomes, 1)) {
      ASSERT_TRUE(
          tried.insert(space[0].value_at((*position)[0]) + space[1].value_at((*position)[1]))
              .second);
      outcomes.push_back({*position, (*position)[0]});
    }
    EXPECT_EQ(tried.size(), 12) << method;
    EXPECT_EQ(*tried.begin() + *tried.rbegin(), "p1s3");
  }
}

std::vector<std::string> advice_for(const std::map<std::string, double>& seconds) {
  ProfiledRun run{Json::array(), Json::array(), 100, 0, "native"};
  for (const auto& [name, time] : seconds)
    run.phases.push_back({{"name", name}, {"seconds", time}});
  return advise(run);
}

TEST(Advice, FollowsFromWhereTheTimeWent) {
  EXPECT_THAT(advice_for({{"train", 9}, {"validate", 1}}), IsEmpty());
  EXPECT_THAT(advice_for({{"train", 4}, {"validate", 6}}),
              ElementsAre(HasSubstr("validation takes 60% of the run: validate less often")));
  EXPECT_THAT(advice_for({{"train", 7}, {"wait for data", 3}}),
              ElementsAre(HasSubstr("num_workers: 1")));
  EXPECT_THAT(advice_for({{"train", 0.1}, {"compile", 0.5}}), IsEmpty());
  EXPECT_THAT(advice_for({{"train", 1}, {"compile", 30}}),
              ElementsAre(HasSubstr("compiling takes 97%")));
}

}  // namespace
}  // namespace trainhost::testing
