// Misreadings of configs and tables that other tools have shipped.
#include <clocale>
#include <locale>

#include "base/json.hpp"
#include "base/text_file.hpp"
#include "formats/csv.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Table table(const std::string& bytes) {
  return parse_csv(decode_text(bytes, "a.csv"), "a.csv", pinned_with());
}

TEST(Pitfalls, AnExponentWithoutAPointIsANumberAndIsWrittenSoThatPyYamlAgrees) {
  const Config config = pinned_with({"training.learning_rate=1e-3", "training.lr_min=1e-7"});
  EXPECT_EQ(config.learning_rate, 0.001);
  EXPECT_THAT(config.resolved, HasSubstr("lr_min: 1.0e-07\n"));
}

TEST(Pitfalls, NoIsTextExceptForASwitch) {
  const Config config = pinned_with({"dataset.normal_class=no", "training.early_stopping=no"});
  EXPECT_EQ(config.normal_class, "no");
  EXPECT_FALSE(config.early_stopping);
  EXPECT_THAT(config.resolved, HasSubstr("normal_class: \"no\"\n"));
  for (const auto& [word, value] :
       {std::pair{"0", false}, {"1", true}, {"True", true}, {"False", false}}) {
    EXPECT_EQ(pinned_with({std::string("training.native_amp=") + word}).native_amp, value);
  }
}

TEST(Pitfalls, ADuplicateKeyNamesBothLines) {
  const ScratchFolder folder;
  const auto file = folder.write("a.yaml", "training:\n  seed: 1\n  batch_size: 2\n  seed: 3\n");
  EXPECT_THAT(rejection([&] { load_config(file, {}); }),
              AllOf(HasSubstr("a.yaml:4"), HasSubstr("a.yaml:2")));
}

TEST(Pitfalls, NumbersIgnoreTheLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new German});
  std::setlocale(LC_NUMERIC, "de_DE.UTF-8");  // the C library's too, where it has one
  const Config config = pinned_with({"training.learning_rate=0.125", "training.seed=12345"});
  const Table numbers = table("1.5,2.250\n");
  const std::string json = json_text(Json{1234.5});
  std::locale::global(before);
  EXPECT_THAT(config.resolved,
              AllOf(HasSubstr("learning_rate: 0.125\n"), HasSubstr("seed: 12345\n")));
  EXPECT_THAT(numbers.columns.at(0).numbers, ElementsAre(1.5));
  EXPECT_THAT(numbers.columns.at(1).numbers, ElementsAre(2.25));
  EXPECT_EQ(json, "[1234.5]");
}

TEST(Pitfalls, AByteOrderMarkIsNoPartOfTheFirstName) {
  EXPECT_EQ(table("\xEF\xBB\xBF\"x, mm\",y\n1,2\n").columns.at(0).name, "x, mm");
}

TEST(Pitfalls, ATrailingCommaShiftsNoColumn) {
  EXPECT_THAT(table("x,y\n1,2,\n3,4,\n").columns.at(0).numbers, ElementsAre(1, 3));
  EXPECT_THAT(rejection([] { table("x,y\n1,2\n3,4,5\n6,7\n"); }),
              HasSubstr("a.csv:3: this row has 3 cells"));
}

}  // namespace
}  // namespace trainhost::testing
