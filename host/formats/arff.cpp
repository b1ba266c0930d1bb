// Weka's ARFF, and the Monash archive's TSF, whose header is modelled on it.
#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "formats/cells.hpp"
#include "formats/csv_dialect.hpp"
#include "formats/tables.hpp"

namespace trainhost {
namespace {

struct Attribute {
  std::string name;
  std::string type;  // in small letters
};

struct AttributeFile {
  std::vector<Attribute> attributes;
  std::string frequency;
  std::vector<CsvLine> rows;
};

// Up to one of `ends`, or what is in quotes, within which a backslash escapes.
std::string take_word(std::string_view& rest, std::string_view ends) {
  rest = trimmed(rest);
  if (!rest.starts_with('\'') && !rest.starts_with('"')) {
    const size_t end = std::min(rest.find_first_of(ends), rest.size());
    return std::string(trimmed(std::exchange(rest, rest.substr(end)).substr(0, end)));
  }
  std::string word;
  size_t at = 1;
  for (; at < rest.size() && rest[at] != rest[0]; ++at) {
    const bool is_escape = rest[at] == '\\' && at + 1 < rest.size();
    at += is_escape ? 1 : 0;
    word += is_escape && rest[at] == 'n' ? '\n' : rest[at];
  }
  rest = trimmed(rest.substr(std::min(at + 1, rest.size())));
  return word;
}

AttributeFile read_attributes(std::string_view text, const std::string& name) {
  AttributeFile file;
  bool is_nested = false;
  bool is_data = false;
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size());
    std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.empty() || line.starts_with('%') || (line.starts_with('#') && !is_data)) continue;
    if (is_data) {
      file.rows.push_back({line, number});
      continue;
    }
    const std::string tag = lowercase(take_word(line, " \t"));
    if (!tag.starts_with('@'))
      reject("{}:{}: expected a line that starts with @, up to @data", name, number);
    is_data = tag == "@data";
    if (tag == "@end") is_nested = false;
    if (tag == "@frequency") file.frequency = lowercase(trimmed(line));
    if (tag != "@attribute" || is_nested) continue;
    const std::string own = canonical_text(take_word(line, " \t{"));
    is_nested = file.attributes.emplace_back(own, lowercase(trimmed(line))).type == "relational";
  }
  if (file.rows.empty()) reject("{}: no row follows a line @data; copy it again", name);
  return file;
}

Table start_table(const AttributeFile& file, const std::string& name) {
  Table table;
  table.name = name;
  table.has_names = true;
  for (const Attribute& attribute : file.attributes) {
    table.columns.emplace_back().name = attribute.name;
    table.columns.back().type = Column::Type::text;
  }
  return table;
}

bool is_numeric(const Attribute& attribute) {
  return attribute.type.starts_with("numeric") || attribute.type.starts_with("real") ||
         attribute.type.starts_with("integer");
}

double number_in(std::string_view cell, const std::string& name, const CsvLine& line) {
  const std::optional<double> number = is_missing_text(cell) ? std::nan("") : parse_real(cell);
  if (!number) reject("{}:{}: {} is not a number; correct it", name, line.number, quote(cell));
  return *number;
}

// 0 for one that is not known.
double seconds_of(const std::string& frequency) {
  static const std::map<std::string, double> steps{{"4_seconds", 4},
                                                   {"minutely", 60},
                                                   {"10_minutes", 600},
                                                   {"half_hourly", 1800},
                                                   {"hourly", 3600},
                                                   {"daily", kSecondsInDay},
                                                   {"weekly", 7 * kSecondsInDay},
                                                   {"monthly", 30.44 * kSecondsInDay},
                                                   {"quarterly", 91.32 * kSecondsInDay},
                                                   {"yearly", 365.25 * kSecondsInDay}};
  return steps.contains(frequency) ? steps.at(frequency) : 0;
}

}  // namespace

Table parse_arff(std::string_view text, const std::string& name, const FormatSettings& config) {
  const AttributeFile file = read_attributes(text, name);
  Table table = start_table(file, name);
  const size_t width = table.columns.size();
  if (width == 0) reject("{}: has no @attribute; copy it again", name);
  std::vector<TextIndex> indices(width);
  for (size_t i = 0; i < width; ++i) {
    if (is_numeric(file.attributes[i])) table.columns[i].type = Column::Type::number;
  }
  for (const CsvLine& line : file.rows) {
    if (line.text.starts_with('{'))
      reject("{}:{}: sparse rows are not read; save the file with every value", name, line.number);
    std::string_view rest = line.text;
    for (size_t i = 0; i < width; ++i) {
      Column& column = table.columns[i];
      const std::string cell = take_word(rest, ",\t");
      if (i + 1 < width ? rest.empty() : rest.find_first_not_of(", ") != std::string_view::npos) {
        reject(
            "{}:{}: this row does not have a value for each of the {} attributes; mend or remove "
            "it",
            name, line.number, width);
      }
      if (rest.starts_with(',') || rest.starts_with('\t')) rest.remove_prefix(1);
      if (column.type == Column::Type::number) {
        column.numbers.push_back(number_in(cell, name, line));
      } else {
        column.codes.push_back(indices[i].code_of(cell == "?" ? "" : cell));
      }
    }
    table.lines.push_back(line.number);
  }
  table.rows = std::ssize(table.lines);
  for (size_t i = 0; i < width; ++i) {
    Column& column = table.columns[i];
    if (column.type == Column::Type::text) column.texts = indices[i].take_texts();
    if (file.attributes[i].type != "relational") infer_type(column, config.missing_values);
  }
  return table;
}

Table parse_tsf(std::string_view text, const std::string& name) {
  const AttributeFile file = read_attributes(text, name);
  const size_t start =
      std::ranges::find(file.attributes, "date", &Attribute::type) - file.attributes.begin();
  const bool is_dated = start < file.attributes.size() && seconds_of(file.frequency) > 0;
  const Cadence cadence =
      is_dated ? Cadence{seconds_of(file.frequency), TimeForm::date} : Cadence{1};
  Table table = start_table({{{"series", ""}, {"time", ""}, {"value", ""}}, {}, {}}, name);
  Column& times = table.columns[1];
  times.type = is_dated ? Column::Type::time : Column::Type::number;
  times.form = cadence.form;
  table.columns[2].type = Column::Type::number;
  TextIndex names;
  Cells parts;
  Cells cells;
  for (const CsvLine& line : file.rows) {
    CsvDialect{':'}.split(line.text, parts);
    if (parts.size() != file.attributes.size() + 1) {
      reject("{}:{}: expected {} attributes and then the values, with colons between", name,
             line.number, file.attributes.size());
    }
    double first = 0;
    if (is_dated) {
      std::string stamp(parts[start]);  // 2020-01-31 10-30-00
      std::replace(std::ranges::find(stamp, ' '), stamp.end(), '-', ':');
      const std::optional<Moment> moment = parse_time(stamp);
      if (!moment) reject("{}:{}: {} is no date; correct it", name, line.number, quote(stamp));
      first = moment->seconds;
      if (cadence.step < kSecondsInDay) times.form = TimeForm::date_time;
    }
    std::string own = parts.size() > 1 && start > 0 ? std::string(parts[0]) : "";
    // Each line is a series of its own, whatever its name.
    const size_t known = names.texts().size();
    if (names.code_of(own) < known) own += fmt::format(" (line {})", line.number);
    const uint32_t code = names.code_of(trimmed(own));
    CsvDialect().split(parts.back(), cells);
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
      table.columns[0].codes.push_back(code);
      times.numbers.push_back(cadence.after(first, i));
      table.columns[2].numbers.push_back(number_in(cells[i], name, line));
      table.lines.push_back(line.number);
    }
  }
  table.columns[0].texts = names.take_texts();
  table.rows = std::ssize(table.lines);
  return table;
}

}  // namespace trainhost
