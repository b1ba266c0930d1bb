#include "formats/csv.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "support/fixtures.hpp"
#include "text/text_file.hpp"

namespace trainhost::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Series read(const std::string& bytes, const std::vector<std::string>& overrides = {}) {
  static const Config plain = pinned_with();
  return parse_csv(decode_text(bytes, "a.csv"), "a.csv",
                   overrides.empty() ? plain : pinned_with(overrides));
}

std::string utf16(const std::string& ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(Csv, FilesAsPeopleSaveThemGiveTheCleanResult) {
  const std::string clean = "0.5,-1\n1e-3,2.25\n";
  const std::vector<std::string> files{
      clean,
      "0.5, -1\r\n1e-3, 2.25",
      "0.5,-1\r1e-3,2.25\r",
      "\xEF\xBB\xBF\"x\",\"y\"\n" + clean,
      utf16(clean, false),
      utf16("x,y\n" + clean, true),
      "x (\xB0"
      "C),y\n" +
          clean,
      "0,5;-1\n1E-3;2,25\n",
      "\"0,5\",\"-1\"\n\"0,001\",\"2,25\"\n",
      "sep=;\nx;y\n0.5;-1\n0.001;2.25\n",
      "0.5\t-1\n0.001\t2.25\n",
      "0.5,\t-1\n0.001,\t2.25\n",
      "  0.5   -1\n  0.001  +2.25\n",
      "0,5 -1,0\n0,001 2,25\n",
      "0.5|\u22121\n0.001|2.25\n",
      "0.5,-1,\n0.001,2.25,\n,,\n",
      "\n# a comment\n0.5,-1\n\n0.001,2.25\n\n",
      "Fan log,\nrate,100\n\nx,y\ng,g\n" + clean,
      "\"a, b\",\"say \"\"c\"\"\"\n" + clean,
      "0,1\n" + clean,
      ",x,y\n0,0.5,-1\n1,0.001,2.25\n",
      "Time (s),x,y\n0,0.5,-1\n0.1,0.001,2.25\n",
      "2024-01-02 10:00:00,0.5,-1\n2024-01-02 10:00:01,0.001,2.25\n",
      "x;when;y\n0,5;10:00:00,5;-1\n0,001;10:00:01,0;2,25\n"};
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_THAT(read(file).values, ElementsAre(0.5F, 0.001F, -1.0F, 2.25F));
  }
}

TEST(Csv, ATimeColumnIsKnownByItsWholeName) {
  const Series series = read("timestamp,runtime,T\n1,2,3\n");
  EXPECT_THAT(series.names, ElementsAre("runtime", "T"));
  EXPECT_THAT(series.notes, Contains(HasSubstr("left out column 1 (\"timestamp\")")));
}

TEST(Csv, VariablesChooseColumnsAfterTime) {
  const std::string file = "time,a,b,c,label\n0,1,2,3,on\n";
  const std::string key = "data_processing_feature_extraction.variables=";
  EXPECT_THAT(read(file, {key + "2"}).values, ElementsAre(1, 2));
  EXPECT_THAT(read(file, {key + "[2, 0]"}).values, ElementsAre(3, 1));
  EXPECT_THAT(read(file, {key + "[B, time]"}).values, ElementsAre(2, 0));
  EXPECT_THAT(rejection([&] { read(file, {key + "5"}); }), HasSubstr("has 4 data columns"));
  EXPECT_THAT(rejection([&] { read(file, {key + "[lable]"}); }), HasSubstr("did you mean label?"));
}

TEST(Csv, ALabelIsTextUnlessItIsANumber) {
  const Series series =
      parse_csv("x,kind\nmm,\n1,no\n2,1.0\n3,red\u00A0oak\n4,no\n", "a.csv", pinned_with(), true);
  EXPECT_THAT(series.names, ElementsAre("x"));
  EXPECT_THAT(series.labels, ElementsAre("no", "1", "red oak"));
  EXPECT_THAT(series.row_labels, ElementsAre(0, 1, 2, 0));
}

TEST(Csv, BrokenFilesAreReportedWithThePlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "a.csv: the file has no rows"},
      {"x,y\n", "a.csv:1: no number"},
      {"1,2\n3\n5,6\n", "a.csv:2: this row has 1 cell, and the others 2"},
      {"1,2\n3,4,5\n5,6\n", "a.csv:2: this row has 3 cells"},
      {"1\n3,4\n5,6\n", "a.csv:1: this row has 1 cell"},
      {"x,y\n1,2\n\n3,\n4,5\n", "a.csv:4: column 2 (\"y\") is empty"},
      {"1,2\n3,NaN\n", "a.csv:2: column 2 holds \"NaN\", which is not a finite"},
      {"1,2\n3,1e39\n", "not a finite 32-bit number"},
      {"1,oops\n3,4\n", "a.csv:1: column 2 holds \"oops\""},
      {"oops,2\n3,4\n", "a.csv:1: column 1 holds \"oops\""},
      {"1,2\n#N/A,4\n", "a.csv:2: column 1 holds \"#N/A\""},
      {"1,2\n#DIV/0!,4\n", "a.csv:2: column 1"},
      {"time,x\n0,1\n1,2\nTotal,3\n", R"(a.csv:4: column 1 ("time") holds "Total")"},
      {"x,y,z\n1,2\n3,4\n", "a.csv:1: this header has 3 names, but the rows have 2"},
      {std::string("1,2\n3,4\n\0\0", 10), "a.csv:3: this is binary data"}};
  for (const auto& [file, message] : cases) {
    EXPECT_THAT(rejection([&] { read(file); }), HasSubstr(message));
  }
}

TEST(Csv, AmbiguousCommasNeedTheKey) {
  const std::string thousands = "1,234;5\n2,500;6\n";
  EXPECT_THAT(rejection([&] { read(thousands); }), HasSubstr("dataset.decimal_mark"));
  EXPECT_THAT(read(thousands, {"dataset.decimal_mark=comma"}).values,
              ElementsAre(1.234F, 2.5F, 5, 6));
  EXPECT_THAT(read(thousands, {"dataset.decimal_mark=point"}).values,
              ElementsAre(1234, 2500, 5, 6));
  const std::string one_column = "0,05\n1,5\n";
  EXPECT_THAT(rejection([&] { read(one_column); }), HasSubstr("dataset.decimal_mark"));
  EXPECT_THAT(read(one_column, {"dataset.decimal_mark=comma"}).values, ElementsAre(0.05F, 1.5F));
}

TEST(Csv, RandomTablesSurviveEveryDialect) {
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  for (int trial = 0; trial < 300; ++trial) {
    const size_t columns = 2 + (random() % 4);
    const size_t rows = 2 + (random() % 30);
    const std::string separator = std::array{",", ", ", ";", "\t", " ", "|"}[random() % 6];
    const bool decimal_commas = separator[0] != ',' && random() % 2 == 0;
    std::vector<float> values(columns * rows);
    std::string file;
    for (size_t row = 0; row < rows; ++row) {
      std::vector<std::string> cells;
      for (size_t column = 0; column < columns; ++column) {
        const float value = values[(column * rows) + row] =
            std::ldexp(normal(random), static_cast<int>(random() % 40) - 20);
        cells.push_back(fmt::format("{:.9e}", value));
        if (decimal_commas) std::ranges::replace(cells.back(), '.', ',');
      }
      file += fmt::format("{}\n", fmt::join(cells, separator));
    }
    ASSERT_THAT(read(file).values, ::testing::ElementsAreArray(values)) << file;
  }
}

TEST(Csv, NoiseIsReadOrRejectedByName) {
  const std::string_view marks = "0123456789,,,;;\t \n\n\n\".-e#:x\xC2\xA0";
  std::mt19937 random(3);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string file(random() % 30, ' ');
    for (char& c : file) c = marks[random() % marks.size()];
    EXPECT_THAT(rejection([&] {
                  const Series series = read(file);
                  EXPECT_EQ(std::ssize(series.values), series.channels * series.length);
                }),
                ::testing::AnyOf("(it was accepted)", HasSubstr("a.csv")));
  }
}

}  // namespace
}  // namespace trainhost::testing
