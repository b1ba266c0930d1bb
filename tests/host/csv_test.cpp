#include "formats/csv.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "base/text_file.hpp"
#include "formats/column_names.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsNan;

Table read_table(const std::string& bytes, const std::vector<std::string>& overrides = {}) {
  static const Config plain = pinned_with();
  const Config config = overrides.empty() ? plain : pinned_with(overrides);
  return parse_csv(decode_text(bytes, "a.csv", config.encoding), "a.csv", config);
}

// Of the columns of numbers but for times and an index, one column after another.
std::vector<float> numbers_in(const std::string& bytes,
                              const std::vector<std::string>& overrides = {}) {
  const Table table = read_table(bytes, overrides);
  std::vector<float> values;
  for (const Column& column : table.columns) {
    if (column.type == Column::Type::number && !is_time_name(column.name) &&
        (!table.has_names || !column.name.empty()))
      values.insert(values.end(), column.numbers.begin(), column.numbers.end());
  }
  return values;
}

std::vector<std::string> names_of(const std::string& bytes,
                                  const std::vector<std::string>& overrides = {}) {
  std::vector<std::string> names;
  for (const Column& column : read_table(bytes, overrides).columns) names.push_back(column.name);
  return names;
}

std::vector<std::string> texts_of(const Column& column) {
  const Column spelt = as_texts(column);
  std::vector<std::string> texts;
  for (const uint32_t code : spelt.codes) texts.push_back(spelt.texts[code]);
  return texts;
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
      "x;when;y\n0,5;10:00:00,5;-1\n0,001;10:00:01,0;2,25\n",
      "x,y\n0.5 kg,(1)\n0.001 kg,\uFF12.25\n",
      "x,y\n$0.50,1-\n$0.001,2.25\n",
      "x:0.5,y:-1\nx:0.001,y:2.25\n",
      "0.5,-1;\n0.001,2.25;\n",
      "10:15:00.017 -> 0.5,-1\n10:15:00.117 -> 0.001,2.25\n",
      "[10:15:00] 0.5 -1\n[10:15:01] 0.001 2.25\n",
      "time,x,y\n0,0.5,-1\n1,0.001,2.25\nTotal,0.501,1.25\n",
      "x,y\n" + clean + "\nEnd of log\n",
      "x,y\n0.5,-1\nSensor restarted\nx,y\n0.001,2.25\n",
      "x,y\n0.5,-1,door open\n0.001,2.25\n",
      "x\ty\tComment\n0.5\t-1\n0.001\t2.25\n",
      "x,y\n" + clean + "7",
      clean + std::string(3, '\0'),
      "```csv\nx,y\n" + clean + "```\n"};
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_THAT(numbers_in(file), ElementsAre(0.5F, 0.001F, -1.0F, 2.25F));
  }
}

TEST(Csv, TheHeaderIsFoundAmongPreamblesAndUnits) {
  const std::string rows = "0.0,1.5,2.5\n0.1,2.5,3.5\n0.2,3.5,4.5\n0.3,4.5,5.5\n";
  for (const char* head :
       {"t,a,b\n", "# t,a,b\n", "# made by a logger\n#t,a,b\n", "t,a,b\ns,V,V\n,Smp,Smp\n",
        "t,a,b\n(s),(V),(mV)\n", "Gain,10,10\nUnits,V,V\nt,a,b\n", "100,3,2\nt,a,b\n",
        "Log,of,the,mast,1234\nt,a,b\n", ",inputs,\nt,a,b\n", "t,a,b\n-----\n",
        "t,a,b\n\n[data]\n"}) {
    SCOPED_TRACE(head);
    EXPECT_THAT(names_of(head + rows), ElementsAre("t", "a", "b"));
    EXPECT_EQ(read_table(head + rows).rows, 4);
  }
  EXPECT_THAT(names_of("Time(s),SCK,2\n" + rows), ElementsAre("Time(s)", "SCK", "2"));
  EXPECT_THAT(names_of("\"a\",\"b\"\n\"1\",1.5,2\n\"2\",2.5,3\n"), ElementsAre("", "a", "b"));
  EXPECT_THAT(names_of("junk\n1,2,3\n" + rows, {"dataset.skip_rows=1", "dataset.header_row=0"}),
              ElementsAre("1", "2", "3"));
  EXPECT_FALSE(read_table("t,a,b\n" + rows, {"dataset.header_row=none"}).has_names);
}

TEST(Csv, ASpaceAfterEachSeparatorDoesNotPartADateFromItsTime) {
  for (const char* row :
       {"2024-03-14 10:00:00, -0.03, 0.6, walk\n", "2024-03-14 10:00:00; 1; 2; a\n"}) {
    const std::string head = row[19] == ',' ? "t, a, b, c\n" : "t; a; b; c\n";
    EXPECT_THAT(names_of(head + row + row + row), ElementsAre("t", "a", "b", "c"));
  }
}

TEST(Csv, NumbersWithinAQuotedCellDoNotMakeSpacesTheSeparator) {
  EXPECT_THAT(names_of("n,place\n7,\"at [12.25, 48.125]\"\n"), ElementsAre("n", "place"));
}

TEST(Csv, ATextThatEndsInANumberDoesNotMakeSpacesTheSeparator) {
  const std::vector<std::pair<std::string, size_t>> files{
      {"area,town\n1,Room 101\n2,Room 102\n", 1},
      {"area\ttown\n1\tRoom 101\n2\tRoom 102\n", 1},
      {"1,Room 101\n2,Room 102\n", 1},
      {"floor area;town\n1;Room 101\n2;Room 102\n", 1},
      {"town,area\nRoom 101,1\nRoom 102,2\n", 0},
      {"Room 101|1\nRoom 102|2\n", 0},
      {"sex,town\nm,Room 101\nf,Room 102\n", 1}};
  for (const auto& [file, column] : files) {
    const Table table = read_table(file);
    ASSERT_EQ(table.columns.size(), 2) << file;
    EXPECT_THAT(texts_of(table.columns[column]), ElementsAre("Room 101", "Room 102")) << file;
  }
  EXPECT_THAT(numbers_in("0.5 1 cat,dog\n1.5 2 cat,fox\n"), ElementsAre(0.5, 1.5, 1, 2));
  EXPECT_THAT(numbers_in("1 2 \"cat,3\"\n3 4 \"fox,4\"\n"), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(numbers_in("0,5V 1,25A\n1,5V 2,75A\n"), ElementsAre(0.5, 1.5, 1.25, 2.75));
  EXPECT_THAT(numbers_in("0,5 1,25\n1,5 2,75\n"), ElementsAre(0.5, 1.5, 1.25, 2.75));
}

TEST(Csv, SettingsAboveAndBesideTheHeaderAreNoColumns) {
  const std::string rows = "0,1.125,2.250\n1,2.375,3.500\n2,3.625,4.750\n3,4.875,5.125\n";
  EXPECT_EQ(read_table("Rate,100 Hz\nRange,wide\nUnits,g\n" + rows).rows, 4);
  EXPECT_THAT(names_of("n,a,b,Start,Step\nCount,Volt,Volt,-6e-3,1e-5\n" + rows),
              ElementsAre("n", "a", "b"));
  EXPECT_THAT(names_of("Date&Time,a,b\nTime,degC,V\n" + rows), ElementsAre("Date&Time", "a", "b"));
  EXPECT_EQ(read_table("min,a,b\n,4,4\n" + rows).rows, 4);
  std::string scope = "Trace,a,b\nSize,9,9\nUnit,V,V\nRate,50,50\n";
  for (int row = 0; row < 9; ++row) scope += ",1.5,2.5\n";
  EXPECT_EQ(read_table(scope).rows, 9);
  EXPECT_EQ(names_of("\"At, GMT-05:00\",a,b\n" + rows)[0], "At, GMT-05:00");
  EXPECT_THAT(numbers_in("a,b\n+ 25.5,1\n-  3.5,2\n"), ::testing::IsSupersetOf({25.5, -3.5}));
}

TEST(Csv, AStartTimeAndARateAboveTheRowsAreNoRows) {
  EXPECT_THAT(numbers_in("1700000000.0\n4.0\n0.5\n0.25\n0.75\n"), ElementsAre(0.5, 0.25, 0.75));
  EXPECT_EQ(read_table("1700000000\n1700000004\n1700000005\n1700000009\n").rows, 4);
}

TEST(Csv, ALastLineThatIsCutInItsLastNumberIsLeftOut) {
  std::string file;
  for (int row = 0; row < 30; ++row) file += fmt::format("{},{:.3f}\n", row, 1 + (row * 0.125));
  EXPECT_EQ(read_table(file + "30,4.7").rows, 30);
  EXPECT_EQ(read_table(file + "30,4.750").rows, 31);
}

TEST(Csv, ColumnsHaveTypesAndTextsKeepTheirSpelling) {
  const Table table = read_table(
      "n,code,kind,when,none\n1.5,007,\"two\nlines\",2024-01-31,\nNA,0E1,red\u00A0oak,,\n"
      "#DIV/0!,1.0,\"say \"\"e\u0301\"\"\",2024-02-01,\n");
  using enum Column::Type;
  EXPECT_THAT(table.columns, ElementsAre(Field(&Column::type, number), Field(&Column::type, number),
                                         Field(&Column::type, text), Field(&Column::type, time),
                                         Field(&Column::type, empty)));
  EXPECT_THAT(table.columns[0].numbers, ElementsAre(1.5, IsNan(), IsNan()));
  EXPECT_THAT(texts_of(table.columns[1]), ElementsAre("007", "0E1", "1"));
  EXPECT_THAT(texts_of(table.columns[2]), ElementsAre("two\nlines", "red oak", "say \"\u00E9\""));
  EXPECT_THAT(table.columns[3].numbers, ElementsAre(1706659200, IsNan(), 1706745600));
  EXPECT_THAT(table.lines, ElementsAre(2, 4, 5));
}

TEST(Csv, ARowMayStartWithAHashWhereItsFirstColumnIsText) {
  EXPECT_THAT(texts_of(read_table("grade,a\ngood,1\n#2 grade,2\n# a remark\nbad,3\n").columns[0]),
              ElementsAre("good", "#2 grade", "bad"));
  EXPECT_EQ(read_table("order,a\n#1001,1\n#1002,2\n#1003,3\n").rows, 3);
  EXPECT_THAT(numbers_in("a,b\n1,2\n#3,4\n5,6\n"), ElementsAre(1, 5, 2, 6));
}

TEST(Csv, AnotherEncodingIsNamed) {
  EXPECT_THAT(names_of("\xE4\xE0,y\n1,2\n", {"dataset.encoding=windows-1251"}),
              ElementsAre("\u0434\u0430", "y"));
  EXPECT_THAT(names_of("\xB0"
                       "C,\xC2\xB0"
                       "F\n1,2\n"),
              ElementsAre("\u00B0C", "\u00B0F"));
}

TEST(Csv, BrokenFilesAreReportedWithThePlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "a.csv: the file has no rows"},
      {"x,y\n", "a.csv:1: there is no row of data"},
      {"1,2\n3\n5,6\n", "a.csv:2: this row has 1 cell, and the others 2"},
      {"1,2\n3,4,5\n5,6\n", "a.csv:2: this row has 3 cells"},
      {"1\n3,4\n5,6\n", "a.csv:1: this row has 1 cell"},
      {"x,y,z\n1,2\n3,4\n", "a.csv:1: this header has 3 names, but the rows have 2"},
      {"x,y\n1,2,3\n3,4,5\n", "a.csv:1: this header has 2 names, but the rows have 3"},
      {std::string("1,2\n3,4\n\0\0005,6\n", 14), "a.csv:3: this is binary data"}};
  for (const auto& [file, message] : cases) {
    EXPECT_THAT(rejection([&] { read_table(file); }), HasSubstr(message));
  }
}

TEST(Csv, AmbiguousCommasNeedTheKey) {
  const std::string thousands = "1,234;5\n2,500;6\n";
  EXPECT_THAT(rejection([&] { read_table(thousands); }), HasSubstr("dataset.decimal_mark"));
  EXPECT_THAT(numbers_in(thousands, {"dataset.decimal_mark=comma"}),
              ElementsAre(1.234F, 2.5F, 5, 6));
  EXPECT_THAT(numbers_in(thousands, {"dataset.decimal_mark=point"}), ElementsAre(1234, 2500, 5, 6));
  const std::string one_column = "0,05\n1,5\n";
  EXPECT_THAT(rejection([&] { read_table(one_column); }), HasSubstr("dataset.decimal_mark"));
  EXPECT_THAT(numbers_in(one_column, {"dataset.decimal_mark=comma"}), ElementsAre(0.05F, 1.5F));
  const std::string tenths = "3,1\n4,9\n1,5\n7,2\n2,6\n8,3\n5,7\n";
  EXPECT_THAT(rejection([&] { read_table(tenths); }), HasSubstr("dataset.decimal_mark"));
  EXPECT_EQ(read_table("a,b\n" + tenths).columns.size(), 2);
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
    ASSERT_THAT(numbers_in(file), ::testing::ElementsAreArray(values)) << file;
  }
}

TEST(Csv, NoiseIsReadOrRejectedByName) {
  const std::string_view marks = "0123456789,,,;;\t \n\n\n\".-e#:x\xC2\xA0";
  std::mt19937 random(3);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string file(random() % 30, ' ');
    for (char& c : file) c = marks[random() % marks.size()];
    EXPECT_THAT(rejection([&] {
                  const Table table = read_table(file);
                  for (const Column& column : table.columns)
                    EXPECT_EQ(std::ssize(as_texts(column).codes), table.rows) << file;
                }),
                ::testing::AnyOf("(it was accepted)", HasSubstr("a.csv")));
  }
}

}  // namespace
}  // namespace trainhost::testing
