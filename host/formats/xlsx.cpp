// An Excel workbook is a zip of XML files. libarchive and Expat read those, and the sheet then goes
// the way of a CSV file, a line for each of its rows.
#include <expat.h>

#include <algorithm>
#include <map>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "formats/archive.hpp"
#include "formats/csv.hpp"
#include "formats/tables.hpp"

namespace trainhost {
namespace {

// Names are without their namespaces.
struct XmlElement {
  std::string_view name;
  const char** attributes;

  static std::string_view local(std::string_view name) { return name.substr(name.find(':') + 1); }

  std::string_view operator[](std::string_view wanted) const {
    for (const char** pair = attributes; *pair != nullptr; pair += 2) {
      if (local(pair[0]) == wanted) return pair[1];
    }
    return "";
  }
};

struct XmlVisitor {
  std::function<void(const XmlElement&)> on_start;
  // Called at an element's end, with the text since the last tag.
  std::function<void(std::string_view name, const std::string& text)> on_end{};
  std::string text{};
  std::exception_ptr error{};  // which must not pass through Expat

  static void guarded(void* self, const auto& action) {
    auto& visitor = *static_cast<XmlVisitor*>(self);
    try {
      if (!visitor.error) action(visitor);
    } catch (const std::exception&) {
      visitor.error = std::current_exception();
    }
  }
};

class Workbook {
 public:
  Workbook(std::filesystem::path file, const std::string& name)
      : file_(std::move(file)), name_(name) {}

  // `wanted` is a sheet's name, or empty for the first.
  std::string sheet_text(const std::string& wanted, std::vector<std::string>& notes) {
    const std::string part = find_sheet(wanted, notes);
    read_styles();
    bool is_phonetic = false;
    visit("xl/sharedStrings.xml", {[&](const XmlElement& element) {
                                     if (element.name == "si") strings_.emplace_back();
                                     if (element.name == "rPh") is_phonetic = true;
                                   },
                                   [&](std::string_view name, const std::string& text) {
                                     if (name == "rPh") is_phonetic = false;
                                     if (name == "t" && !is_phonetic && !strings_.empty())
                                       strings_.back() += text;
                                   }});
    visit(part, {[&](const XmlElement& element) { start(element); },
                 [&](std::string_view name, const std::string& text) {
                   if (name == "v" || name == "t") value_ += text;
                   if (name == "c") add_cell();
                 }});
    return joined_rows();
  }

 private:
  struct Row {
    int64_t number = 0;
    size_t cells = 0;
    size_t end = 0;  // in `cells_`
  };

  void visit(const std::string& part, XmlVisitor visitor) const {
    ArchiveReader reader(file_);
    std::optional<ArchiveReader::Entry> entry = reader.next();
    while (entry && lowercase(entry->name) != lowercase(part)) entry = reader.next();
    if (!entry) return;
    const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
        XML_ParserCreate(nullptr), XML_ParserFree);
    XML_SetUserData(parser.get(), &visitor);
    XML_SetElementHandler(
        parser.get(),
        [](void* self, const char* name, const char** attributes) {
          XmlVisitor::guarded(self, [&](XmlVisitor& own) {
            own.text.clear();
            own.on_start({XmlElement::local(name), attributes});
          });
        },
        [](void* self, const char* name) {
          XmlVisitor::guarded(self, [&](XmlVisitor& own) {
            if (own.on_end) own.on_end(XmlElement::local(name), own.text);
          });
        });
    XML_SetCharacterDataHandler(parser.get(), [](void* self, const char* text, int size) {
      XmlVisitor::guarded(self, [&](XmlVisitor& own) { own.text.append(text, size); });
    });
    const auto feed = [&](std::string_view piece) {
      const XML_Status status = XML_Parse(parser.get(), piece.data(),
                                          static_cast<int>(piece.size()), piece.empty() ? 1 : 0);
      if (visitor.error) std::rethrow_exception(visitor.error);
      if (status != XML_STATUS_OK) damaged(XML_ErrorString(XML_GetErrorCode(parser.get())));
    };
    reader.read(feed);
    feed("");
  }

  [[noreturn]] void damaged(const char* reason) const {
    reject("{}: cannot be read as a workbook ({}); save it again, or as CSV", name_, reason);
  }

  // Reads a cell's place or a count.
  size_t whole(std::string_view text, double most) const {
    const double number = text.empty() ? 0 : parse_real(text).value_or(-1);
    if (std::isnan(number) || number < 0 || number > most) damaged("a place is out of range");
    return static_cast<size_t>(number);
  }

  std::string find_sheet(const std::string& wanted, std::vector<std::string>& notes) {
    std::vector<std::string> names;
    std::string link;
    visit("xl/workbook.xml", {[&](const XmlElement& element) {
            if (element.name == "workbookPr")
              counts_from_1904_ = element["date1904"] == "1" || element["date1904"] == "true";
            if (element.name != "sheet" || (wanted.empty() && element["state"].ends_with("idden")))
              return;
            names.emplace_back(element["name"]);
            if (wanted.empty() ? names.size() == 1 : names.back() == wanted) link = element["id"];
          }});
    if (names.empty()) damaged("it has no sheet");
    if (link.empty()) {
      reject("{}: has no sheet {}, which dataset.sheet names; {}", name_, quote(wanted),
             suggest(wanted, names));
    }
    if (wanted.empty() && names.size() > 1) {
      notes.push_back(fmt::format("read the first of {} sheets, {}; dataset.sheet names another",
                                  names.size(), quote(names[0])));
    }
    std::string target;
    visit("xl/_rels/workbook.xml.rels", {[&](const XmlElement& element) {
            if (element["Id"] == link) target = element["Target"];
          }});
    return target.starts_with('/') ? target.substr(1) : "xl/" + target;
  }

  // A date is a number of days, which only its format tells from others.
  static TimeForm form_of(size_t id, const std::map<size_t, std::string>& formats) {
    if (!formats.contains(id)) {
      if ((id >= 18 && id <= 21) || (id >= 45 && id <= 47)) return TimeForm::clock;
      const bool is_date =
          (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58);
      return is_date ? TimeForm::date : TimeForm::number;
    }
    std::string letters;
    char closer = 0;
    bool is_escaped = false;
    for (const char c : lowercase(formats.at(id))) {
      if (std::exchange(is_escaped, false)) continue;
      if (closer != 0) {
        closer = c == closer ? '\0' : closer;
      } else if (c == '"' || c == '[') {
        closer = c == '[' ? ']' : c;
      } else {
        is_escaped = c == '\\' || c == '_' || c == '*';
        letters += c;
      }
    }
    if (letters.find_first_of("yd") != std::string::npos) return TimeForm::date;
    return letters.find_first_of("hms") != std::string::npos ? TimeForm::clock : TimeForm::number;
  }

  void read_styles() {
    std::map<size_t, std::string> formats;
    bool is_of_cells = false;
    visit("xl/styles.xml", {[&](const XmlElement& element) {
                              const size_t id = whole(element["numFmtId"], 1e9);
                              if (element.name == "numFmt") formats[id] = element["formatCode"];
                              if (element.name == "cellXfs") is_of_cells = true;
                              if (element.name == "xf" && is_of_cells)
                                styles_.push_back(form_of(id, formats));
                            },
                            [&](std::string_view name, const std::string& /*text*/) {
                              if (name == "cellXfs") is_of_cells = false;
                            }});
  }

  void start(const XmlElement& element) {
    constexpr size_t kLastColumn = 16'384;
    constexpr double kLastRow = 1'048'576;
    if (element.name == "row") {
      const auto given = static_cast<int64_t>(whole(element["r"], kLastRow));
      row_ = std::max(row_ + 1, given);
      column_ = 0;
    }
    if (element.name != "c") return;
    size_t given = 0;
    for (const char c : element["r"].substr(0, 4)) {
      if (c >= 'A' && c <= 'Z') given = (26 * given) + (c - 'A' + 1);
    }
    column_ = std::max(column_ + 1, given);
    if (column_ > kLastColumn) damaged("a place is out of range");
    type_ = element["t"];
    style_ = whole(element["s"], 1e9);
    value_.clear();
  }

  std::string cell_text() const {
    if (type_ == "s") {
      if (strings_.empty()) damaged("its texts are missing");
      return strings_[whole(value_, static_cast<double>(strings_.size() - 1))];
    }
    if (type_ == "b") return value_ == "1" ? "TRUE" : "FALSE";
    const std::optional<double> days =
        type_.empty() || type_ == "n" ? parse_real(value_) : std::nullopt;
    const TimeForm form = style_ < styles_.size() ? styles_[style_] : TimeForm::number;
    if (!days || form == TimeForm::number) return value_;
    const double days_to_1970 = counts_from_1904_ ? 24'107 : 25'569;
    const double seconds = (*days - (form == TimeForm::date ? days_to_1970 : 0)) * kSecondsInDay;
    return format_time(std::round(seconds * 1000) / 1000, form);
  }

  void add_cell() {
    if (value_.empty()) return;
    std::string text = cell_text();
    // A row stays on the line of its number.
    std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
    if (text.find('"') != std::string::npos) {
      replace_all(text, "\"", "\"\"");
      text = "\"" + text + "\"";
    }
    if (rows_.empty() || rows_.back().number != row_) rows_.push_back({row_, 1, 0});
    cells_.append(column_ - std::min(column_, rows_.back().cells), '\t').append(text);
    rows_.back() = {row_, column_, cells_.size()};
    width_ = std::max(width_, column_);
    if (cells_.size() / 8 > most_values_ || rows_.size() * width_ > most_values_) {
      reject("{}: expands to over {} cells; clear what is outside its table, or save it as CSV",
             name_, format_count(static_cast<int64_t>(most_values_)));
    }
  }

  std::string joined_rows() const {
    std::string text;
    Row previous;
    for (const Row& row : rows_) {
      text.append(std::max<int64_t>(row.number - previous.number - 1, 0), '\n');
      text.append(cells_, previous.end, row.end - previous.end).append(width_ - row.cells, '\t');
      text += '\n';
      previous = row;
    }
    return text;
  }

  std::filesystem::path file_;
  const std::string& name_;
  uint64_t most_values_ = most_values_in(file_);
  bool counts_from_1904_ = false;
  std::vector<std::string> strings_;
  std::vector<TimeForm> styles_;
  std::vector<Row> rows_;
  std::string cells_;
  size_t width_ = 0;
  // These describe the current cell; places are from 1.
  int64_t row_ = 0;
  size_t column_ = 0;
  std::string type_;
  size_t style_ = 0;
  std::string value_;
};

}  // namespace

Table read_xlsx(const std::filesystem::path& file, const std::string& name,
                const FormatSettings& config) {
  std::vector<std::string> notes;
  const std::string text = Workbook(file, name).sheet_text(config.sheet, notes);
  FormatSettings tabbed = config;
  tabbed.separator = "tab";
  tabbed.decimal_mark = "point";
  Table table = parse_csv(text, name, tabbed);
  table.notes.insert(table.notes.end(), notes.begin(), notes.end());
  return table;
}

}  // namespace trainhost
