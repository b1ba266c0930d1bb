#include "outputs/export/c_unit.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <regex>
#include <set>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

constexpr std::array kTypeNames{"th_byte", "int_least8_t", "int16_t",
                                "int32_t", "float",        "th_real"};
constexpr std::array kTypeBytes{1, 1, 2, 4, 4, 4};
// The bytes of Thumb-2 at -Os, for each character of code that is no space.
constexpr double kBytesForACharacter = 0.6;

struct Paragraph {
  std::string name;
  std::string text;
  std::set<std::string> mentions;
};

// The first one first. Comments do not count.
std::vector<std::string> library_names(std::string_view text) {
  std::vector<std::string> names;
  const auto is_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("/*")) at = std::min(text.find("*/", at), text.size() - 1);
    if (!text.substr(at).starts_with("th_") || (at > 0 && is_word(text[at - 1]))) continue;
    const size_t start = at;
    while (at < text.size() && is_word(text[at])) ++at;
    names.emplace_back(text.substr(start, at - start));
  }
  return names;
}

// A function's return type is not its name.
void add_paragraph(const std::string& text, std::vector<Paragraph>& all) {
  const std::vector<std::string> names = library_names(text);
  const auto name = std::ranges::find_if(names, [&](const std::string& each) {
    return each != "th_real" && std::ranges::count(all, each, &Paragraph::name) == 0;
  });
  if (name != names.end()) all.push_back({*name, text, {names.begin(), names.end()}});
}

// Each comes after those that it uses.
const std::vector<Paragraph>& library() {
  static const std::vector<Paragraph> paragraphs = [] {
    std::vector<Paragraph> all;
    for (const char* file : {"layers.c", "primitives.c", "quantized.c", "spectra.c",
                             "spectra_q15.c", "statistics.c", "resampling.c", "answers.c"}) {
      const std::string text = read_text_file(installed_data("c") / file);
      for (const auto part : std::views::split(text, std::string_view("\n\n"))) {
        std::string own(part.begin(), part.end());
        add_paragraph(own, all);
        if (all.empty() || all.back().name == "th_element" || all.back().text != own ||
            !all.back().mentions.contains("th_element"))
          continue;
        replace_all(own, "th_element", "th_byte");
        replace_all(own, all.back().name, all.back().name + "_bytes");
        add_paragraph(own, all);
      }
    }
    return all;
  }();
  return paragraphs;
}

std::string library_for(const std::string& code) {
  const std::vector<std::string> named = library_names(code);
  std::set<std::string> needed(named.begin(), named.end());
  std::string text;
  for (const Paragraph& paragraph : std::views::reverse(library())) {
    if (!needed.contains(paragraph.name)) continue;
    needed.insert(paragraph.mentions.begin(), paragraph.mentions.end());
    text.insert(0, paragraph.text + (paragraph.text.ends_with('\n') ? "\n" : "\n\n"));
  }
  return text;
}

std::string literal(double number, CType type) {
  if (type == CType::float32) return c_float(number);
  return type == CType::real ? c_real(number) : fmt::format("{:.0f}", number);
}

std::string with_point(std::string number, double value) {
  if (!std::isfinite(value)) reject("the model holds a number that is not finite; train it again");
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : std::move(number);
}

}  // namespace

std::string c_float(double value) {
  if (std::isnan(value)) return "NAN";  // a missing cell
  const auto narrow = static_cast<float>(value);
  return with_point(fmt::format("{}", std::fpclassify(narrow) == FP_SUBNORMAL ? 0 : narrow),
                    narrow) +
         "f";
}

std::string c_real(double value) {
  return "(th_real)" + with_point(fmt::format("{}", value), value);
}

std::string c_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    const bool is_plain = code >= 0x20 && code < 0x7F &&
                          std::string_view("\"\\?*/").find(c) == std::string_view::npos;
    // Nor may it seem to name a function of the library.
    const bool ends_prefix = c == '_' && quoted.ends_with("th");
    quoted += is_plain && !ends_prefix ? std::string(1, c) : fmt::format("\\{:03o}", code);
  }
  return quoted + "\"";
}

std::string c_strings(std::span<const std::string> texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), c_string);
  return fmt::format("{}", fmt::join(quoted, ", "));
}

std::string CUnit::add_constants(const std::string& name, CType type, std::vector<double> numbers) {
  if (numbers.empty()) return "0";
  const int64_t count = std::ssize(numbers);
  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
  for (auto [found, end] = hashed_.equal_range(hash); found != end; ++found) {
    const Array& same = arrays_[found->second];
    if (same.name.starts_with(name) && same.type == type && same.numbers == numbers)
      return same.name;
  }
  hashed_.emplace(hash, arrays_.size());
  return arrays_
      .emplace_back(Array{fmt::format("{}_{}", name, serial_++), type, count, std::move(numbers)})
      .name;
}

std::string CUnit::variables(const std::string& name, CType type, int64_t count) {
  return arrays_.emplace_back(Array{fmt::format("{}_{}", name, serial_++), type, count, {}}).name;
}

std::string CUnit::record(const std::string& type, const std::vector<std::string>& fields) {
  const std::string values = fmt::format("{}", fmt::join(fields, ", "));
  std::string& name = named_[type + " " + values];
  if (!name.empty()) return "&" + name;
  name = fmt::format("{}_{}", type.substr(3), serial_++);
  records_ += fmt::format("static const {} {} = {{{}}};\n", type, name, values);
  other_bytes_ += 4 * (std::ranges::count(values, ',') + 1);
  return "&" + name;
}

std::string CUnit::function(const std::string& name, const std::string& text) {
  std::string& own = named_[text];
  if (own.empty()) {
    own = fmt::format("{}_{}", name, serial_++);
    add_code(fmt::format("static void {}{}", own, text));
  }
  return own;
}

void CUnit::add_code(const std::string& code, uint64_t data_bytes) {
  code_ += "\n" + code;
  other_bytes_ += data_bytes;
}

std::string CUnit::declarations(bool with_numbers) const {
  std::string text;
  for (const Array& array : arrays_) {
    text += fmt::format("static {}{} {}[{}]", array.numbers.empty() ? "" : "const ",
                        kTypeNames.at(static_cast<size_t>(array.type)), array.name, array.count);
    if (with_numbers && !array.numbers.empty()) {
      text += " = {";
      size_t line_end = 0;
      for (const double number : array.numbers) {
        const std::string word = literal(number, array.type) + ",";
        if (text.size() + word.size() >= line_end) line_end = (text += "\n ").size() + 98;
        text += " " + word;
      }
      text += "\n}";
    }
    text += ";\n";
  }
  return text + records_;
}

std::string CUnit::text() const {
  return fmt::format(
      "/* Written by trainhost {}. */\n#include \"model.h\"\n\n#include <math.h>\n\n{}{}{}{}",
      host_version(), start_, library_for(declarations(false) + code_), declarations(true), code_);
}

Footprint CUnit::footprint(int char_bytes) const {
  static const std::regex comments_and_types(R"(/\*[^/]*\*/|typedef struct [^}]*\}|\s+)");
  const std::string code =
      std::regex_replace(library_for(declarations(false) + code_) + code_, comments_and_types, "");
  Footprint sizes{static_cast<uint64_t>(kBytesForACharacter * static_cast<double>(code.size())),
                  other_bytes_};
  for (const Array& array : arrays_) {
    (array.numbers.empty() ? sizes.read_write : sizes.read_only) +=
        array.count * std::max(char_bytes, kTypeBytes.at(static_cast<size_t>(array.type)));
  }
  return sizes;
}

}  // namespace trainhost
